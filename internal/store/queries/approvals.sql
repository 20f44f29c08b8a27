-- name: SaveApproval :exec
INSERT INTO approvals (
    id, company_id, kind, status, summary, issue_id, run_id, requested_by_agent_id, hired_agent_id, decided_by_user_id, created_at, decided_at,
    call_digest, tool_call, used, scope, tool_digest
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
ON CONFLICT (id) DO UPDATE SET
    status = excluded.status, scope = excluded.scope, decided_by_user_id = excluded.decided_by_user_id, decided_at = excluded.decided_at;

-- name: GetApproval :one
SELECT * FROM approvals WHERE id = $1;

-- name: ListApprovals :many
SELECT a.* FROM approvals a
WHERE a.company_id = @company_id AND a.id > @after AND (CAST(@status AS TEXT) = '' OR a.status = @status)
  AND (CAST(@reach AS TEXT) = '' OR NOT EXISTS (
      SELECT 1 FROM run_projects p WHERE p.run_id = a.run_id AND NOT p.created AND CAST(@reach AS TEXT) NOT LIKE '%[' || p.project_id || ']%'
  ))
ORDER BY a.id LIMIT CAST(@max AS BIGINT);

-- name: SettleHire :exec
UPDATE agents SET status = $2, updated_at = $3 WHERE id = $1 AND status = 'pending_approval';

-- name: GetUnusedApproval :one
SELECT * FROM approvals WHERE issue_id = $1 AND requested_by_agent_id = $2 AND call_digest = $3 AND NOT used ORDER BY id LIMIT 1;

-- name: SetApprovalUsed :exec
UPDATE approvals SET used = $2 WHERE id = $1;

-- name: RestoreApproval :exec
UPDATE approvals SET used = FALSE WHERE id = $1 AND scope = 'call';

-- name: GetStandingApproval :one
SELECT * FROM approvals
WHERE requested_by_agent_id = $1 AND tool_digest = $2 AND scope <> 'call' AND (scope = 'always' OR issue_id = $3) ORDER BY id LIMIT 1;

-- name: ListStandingApprovals :many
SELECT a.* FROM approvals a
WHERE a.requested_by_agent_id = $1 AND a.scope <> 'call'
  AND (a.scope = 'always' OR EXISTS (SELECT 1 FROM issues i WHERE i.id = a.issue_id AND i.status NOT IN ('done', 'cancelled')))
ORDER BY a.id;

-- name: ListPendingApprovalsOfTool :many
SELECT * FROM approvals WHERE requested_by_agent_id = $1 AND tool_digest = $2 AND status = 'pending' ORDER BY id;

-- name: ListUnusedApprovals :many
SELECT * FROM approvals WHERE issue_id = $1 AND requested_by_agent_id = $2 AND NOT used ORDER BY id DESC LIMIT 100;
