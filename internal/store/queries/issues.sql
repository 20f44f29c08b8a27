-- name: SaveIssue :exec
INSERT INTO issues (
    id, company_id, number, identifier, title, status, priority, work_mode, project_id, parent_id,
    assignee_agent_id, assignee_user_id, responsible_user_id, billing_code, base_ref, branch, branch_base,
    created_by_agent_id, created_by_user_id, created_at, updated_at, description, origin_connection_id,
    target_branch, check_command, setup_command, head_commit, check_result, merged, allowance_id,
    folder, change_size, tokens, unpriced_tokens, cost_micros, forge, trial_of
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23,
    $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37)
ON CONFLICT (id) DO UPDATE SET
    title = excluded.title, status = excluded.status, priority = excluded.priority, work_mode = excluded.work_mode,
    project_id = excluded.project_id, parent_id = excluded.parent_id, assignee_agent_id = excluded.assignee_agent_id,
    assignee_user_id = excluded.assignee_user_id, responsible_user_id = excluded.responsible_user_id,
    billing_code = excluded.billing_code, base_ref = excluded.base_ref, updated_at = excluded.updated_at,
    description = excluded.description, target_branch = excluded.target_branch,
    check_command = excluded.check_command, setup_command = excluded.setup_command, folder = excluded.folder;

-- name: GetIssue :one
SELECT * FROM issues WHERE id = $1;

-- name: GetIssueByIdentifier :one
SELECT * FROM issues WHERE identifier = $1;

-- name: GetIssueParent :one
SELECT parent_id FROM issues WHERE id = $1;

-- name: SetIssueBranch :exec
UPDATE issues SET branch = $2, branch_base = COALESCE($3, branch_base), target_branch = COALESCE(target_branch, $4) WHERE id = $1;

-- name: SetIssueDelivery :exec
UPDATE issues SET branch = $2, head_commit = $3, check_result = $4, merged = $5, change_size = $6 WHERE id = $1;

-- name: DeleteIssue :exec
DELETE FROM issues WHERE id = $1;

-- name: GetIssueProgress :one
SELECT CAST(
    EXISTS (SELECT 1 FROM runs r WHERE r.issue_id = $1 AND r.status IN ('queued', 'running'))
    OR EXISTS (
        SELECT 1 FROM wakes w JOIN agents a ON a.id = w.agent_id
        WHERE w.issue_id = $1 AND a.status = 'active' AND w.held_by IS NULL AND NOT w.held_by_allowance
    )
AS BOOLEAN) AS working, CAST(COALESCE((SELECT MIN(h.held_by) FROM wakes h WHERE h.issue_id = $1), '') AS TEXT) AS held_by,
CAST(COALESCE((SELECT MIN(t.allowance_id) FROM wakes t WHERE t.issue_id = $1 AND t.held_by_allowance), '') AS TEXT) AS held_by_allowance,
CAST(COALESCE((SELECT string_agg(b.blocker_id, ' ') FROM issue_blockers b WHERE b.issue_id = $1), '') AS TEXT) AS blocker_ids;

-- name: ListDependants :many
SELECT i.* FROM issue_blockers b JOIN issues i ON i.id = b.issue_id WHERE b.blocker_id = $1;

-- name: ClearBlockers :exec
DELETE FROM issue_blockers WHERE issue_id = $1;

-- name: InsertBlocker :exec
INSERT INTO issue_blockers (issue_id, blocker_id) VALUES ($1, $2);

-- name: ListAwaitedIDs :many
SELECT blocker_id AS id FROM issue_blockers WHERE issue_id = $1
UNION SELECT id FROM issues WHERE parent_id = $1;

-- name: HasOpenBlockers :one
SELECT EXISTS (
    SELECT 1 FROM issue_blockers b JOIN issues i ON i.id = b.blocker_id
    WHERE b.issue_id = $1 AND i.status NOT IN ('done', 'cancelled')
);

-- name: HasOpenChildren :one
SELECT EXISTS (SELECT 1 FROM issues WHERE parent_id = $1 AND status NOT IN ('done', 'cancelled'));

-- name: SaveIssueTerms :exec
INSERT INTO issue_terms (issue_id, company_id, number, terms) VALUES ($1, $2, $3, $4)
ON CONFLICT (issue_id) DO UPDATE SET terms = excluded.terms;

-- name: HasChildren :one
SELECT EXISTS (SELECT 1 FROM issues WHERE parent_id = $1);
