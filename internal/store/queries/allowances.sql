-- name: InsertAllowance :exec
INSERT INTO allowances (id, company_id, issue_id, issue_identifier) VALUES ($1, $2, $3, $4);

-- name: GetAllowance :one
SELECT sqlc.embed(a), c.allowance_limits,
       EXISTS (SELECT 1 FROM wakes w WHERE w.allowance_id = a.id AND w.held_by_allowance) AS holds_work
FROM allowances a JOIN companies c ON c.id = a.company_id WHERE a.id = $1;

-- name: SaveAllowance :exec
UPDATE allowances SET grants = $2, spent = $3, spent_at_grant = $4 WHERE id = $1;

-- name: SetAllowanceLimits :exec
UPDATE companies SET allowance_limits = $2 WHERE id = $1;

-- name: SetIssueAllowance :exec
UPDATE issues SET allowance_id = $2 WHERE id = $1;

-- name: ListBusyAllowanceIDs :many
SELECT r.allowance_id FROM runs r WHERE r.status IN ('queued', 'running') AND r.company_id = $1
UNION SELECT w.allowance_id FROM wakes w WHERE w.company_id = $1;

-- name: GetRunningAgentAllowanceID :one
SELECT allowance_id FROM runs WHERE status = 'running' AND agent_id = $1 ORDER BY chain DESC, id DESC LIMIT 1;

-- name: GetLastRunAllowanceID :one
SELECT allowance_id FROM runs WHERE issue_id = $1 AND role = 'assignee' ORDER BY id DESC LIMIT 1;

-- name: HoldWakeForAllowance :exec
UPDATE wakes SET held_by_allowance = TRUE WHERE issue_id = $1 AND agent_id = $2;

-- name: ReleaseAllowanceWakes :exec
UPDATE wakes SET held_by_allowance = FALSE WHERE allowance_id = $1 AND held_by_allowance;

-- name: ReleaseWakesOfIssueNotices :execrows
UPDATE wakes SET held_by_allowance = FALSE
WHERE wakes.allowance_id IN (SELECT n.subject_id FROM notices n WHERE n.issue_id = $1 AND n.kind = 'allowance_stop');

-- name: ListIdleAllowanceNotices :many
-- These are the notices of allowances that no work waits for any more.
SELECT n.company_id, n.subject_id FROM notices n
WHERE n.kind = 'allowance_stop' AND NOT EXISTS (
    SELECT 1 FROM wakes w JOIN agents a ON a.id = w.agent_id WHERE w.allowance_id = n.subject_id AND a.status <> 'terminated'
);
