-- name: InsertRun :one
INSERT INTO runs (
    id, company_id, issue_id, issue_identifier, agent_id, role, work_mode, status, wake_reason,
    responsible_user_id, not_before, previous_run_id, tries, context_digest, tool_names, facts, chain, created_at,
    replay_id, replay_control, contained, allowance_id, stands_in_for
) VALUES ($1, $2, $3, $4, $5, $6, $7, 'queued', $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)
RETURNING *;

-- name: InsertRunContext :exec
INSERT INTO run_contexts (run_id, context) VALUES ($1, $2);

-- name: GetRunContext :one
SELECT context FROM run_contexts WHERE run_id = $1;

-- name: GetRun :one
SELECT * FROM runs WHERE id = $1;

-- name: GetRunIDByToken :one
SELECT id FROM runs WHERE token_hash = $1;

-- name: GetBinding :one
SELECT r.id, r.company_id, r.issue_id, r.agent_id, r.role, r.status, r.work_mode, r.responsible_user_id, r.allowance_id, r.runner_id,
       r.tool_names, r.fence, r.stop_reason, r.receipt_count, r.chain, r.context_digest, r.started_at,
       r.issue_identifier, r.contained, r.wake_reason, r.stands_in_for, i.origin_connection_id,
       i.assignee_agent_id, i.project_id, i.work_mode AS issue_work_mode, a.status AS agent_status, a.api_tools,
       CAST(COALESCE((SELECT string_agg('[' || p.project_id || ']', '') FROM run_projects p WHERE p.run_id = r.id), '') AS TEXT) AS reach
FROM runs r JOIN issues i ON i.id = r.issue_id JOIN agents a ON a.id = r.agent_id
WHERE r.id = $1;

-- name: ListCompanyRuns :many
SELECT r.* FROM runs r
WHERE r.company_id = @company_id AND r.id < @before
  AND (CAST(@agent_id AS TEXT) = '' OR r.agent_id = @agent_id)
  AND (CAST(@status AS TEXT) = '' OR r.status = @status)
  AND (CAST(@reach AS TEXT) = '' OR NOT EXISTS (
      SELECT 1 FROM run_projects p WHERE p.run_id = r.id AND NOT p.created AND CAST(@reach AS TEXT) NOT LIKE '%[' || p.project_id || ']%'
  ))
ORDER BY r.id DESC LIMIT CAST(@max AS BIGINT);

-- name: ListIssueRuns :many
SELECT r.* FROM runs r
WHERE (r.issue_id = @issue_id OR r.picked_for = @issue_id) AND r.id < @before
  AND (CAST(@agent_id AS TEXT) = '' OR r.agent_id = @agent_id)
  AND (CAST(@status AS TEXT) = '' OR r.status = @status)
  AND (CAST(@reach AS TEXT) = '' OR NOT EXISTS (
      SELECT 1 FROM run_projects p WHERE p.run_id = r.id AND NOT p.created AND CAST(@reach AS TEXT) NOT LIKE '%[' || p.project_id || ']%'
  ))
ORDER BY r.id DESC LIMIT CAST(@max AS BIGINT);

-- name: GetLiveRun :one
SELECT * FROM runs WHERE issue_id = $1 AND status IN ('queued', 'running');

-- name: ListLiveRuns :many
SELECT * FROM runs
WHERE status IN ('queued', 'running') AND company_id = @company_id
  AND (CAST(@agent_id AS TEXT) = '' OR agent_id = @agent_id OR stands_in_for = @agent_id)
ORDER BY id;

-- name: ListRunnerRuns :many
SELECT id, fence, stop_reason, started_at FROM runs WHERE status = 'running' AND runner_id = $1;

-- name: ListExpiredRuns :many
SELECT * FROM runs WHERE status = 'running' AND lease_expires_at <= $1;

-- name: ClaimRun :execrows
UPDATE runs SET status = 'running', runner_id = @runner_id, fence = @fence, lease_expires_at = @lease_expires_at,
    token_hash = @token_hash, responsible_user_id = @responsible_user_id, chain = @chain, facts = @facts, started_at = @now
WHERE id = @id AND status = 'queued';

-- name: CountIssueRuns :one
SELECT count(*) FROM runs WHERE issue_id = $1;

-- name: EndOverdueLease :execrows
-- This locks the row, so a concurrent renewal either comes first and is seen here, or tries again and finds the run ended.
UPDATE runs SET lease_expires_at = 0 WHERE id = @id AND status = 'running' AND lease_expires_at <= @due;

-- name: RequestRunStop :exec
UPDATE runs SET stop_reason = $2 WHERE id = $1 AND stop_reason = '';

-- name: SetRunReport :exec
UPDATE runs SET report = $2, summary = $3 WHERE id = $1;

-- name: CountRunReceipt :exec
UPDATE runs SET receipt_count = receipt_count + 1 WHERE id = $1;

-- name: UncountRunReceipt :exec
UPDATE runs SET receipt_count = receipt_count - 1 WHERE id = $1;

-- name: LockRun :exec
UPDATE runs SET event_count = event_count WHERE id = $1;

-- name: CountRunEvents :one
UPDATE runs SET event_count = @last
WHERE id = @id AND runner_id = @runner_id AND fence = @fence AND event_count = @after AND status = 'running'
RETURNING company_id;

-- name: SetRunFacts :exec
UPDATE runs SET event_count = $2, facts = $3 WHERE id = $1;

-- name: EndRun :exec
UPDATE runs SET status = $2, reason = $3, ended_at = $4, token_hash = NULL WHERE id = $1;

-- name: InsertRunEvent :exec
INSERT INTO run_events (run_id, seq, kind, name, call_id, failed, data, created_at, text)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: ListRunEvents :many
SELECT * FROM run_events WHERE run_id = @run_id AND seq > @after ORDER BY seq LIMIT CAST(@max AS BIGINT);

-- name: GetNewestRunID :one
SELECT id FROM runs WHERE issue_id = $1 ORDER BY id DESC LIMIT 1;

-- name: GetLastStandardRun :one
SELECT * FROM runs WHERE (issue_id = $1 OR picked_for = $1) AND work_mode = 'standard' AND role = 'assignee' AND started_at > 0
ORDER BY id DESC LIMIT 1;

-- name: HastenRun :exec
UPDATE runs SET not_before = 0 WHERE issue_id = $1 AND status = 'queued';

-- name: SetRunHandoff :exec
UPDATE runs SET handoff = $2 WHERE id = $1;

-- name: ListRunToolCalls :many
SELECT call_id, substr(text, 1, 301) AS arguments FROM run_events WHERE run_id = $1 AND kind = 'tool_call' ORDER BY seq LIMIT 5000;

-- name: GetRunHolder :one
SELECT runner_id, fence FROM runs WHERE id = $1;

-- name: InsertRunPatch :exec
INSERT INTO run_patches (run_id, truncated, patch) VALUES ($1, $2, $3);

-- name: GetRunPatch :one
SELECT truncated, patch FROM run_patches WHERE run_id = $1;

-- name: ListLastRunSteps :many
SELECT kind, substr(text, 1, 1001) AS text FROM run_events
WHERE run_id = @run_id AND (kind IN ('message', 'command', 'file_change') OR kind = 'output' AND name = 'stdout')
ORDER BY seq DESC LIMIT CAST(@max AS BIGINT);

-- name: GetLastPlanningSummary :one
SELECT summary FROM runs
WHERE issue_id = $1 AND work_mode = 'planning' AND status = 'succeeded' AND report IN ('done', 'needs_review') ORDER BY id DESC LIMIT 1;
