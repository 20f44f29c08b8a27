-- name: SaveRoutine :exec
INSERT INTO routines (
    id, company_id, title, status, priority, assignee_agent_id, project_id, concurrency_policy, catch_up_policy,
    last_issue_id, created_by_user_id, created_at, updated_at
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
ON CONFLICT (id) DO UPDATE SET
    title = excluded.title, status = excluded.status, priority = excluded.priority, assignee_agent_id = excluded.assignee_agent_id,
    project_id = excluded.project_id, concurrency_policy = excluded.concurrency_policy, catch_up_policy = excluded.catch_up_policy,
    updated_at = excluded.updated_at;

-- name: SetRoutineLastIssue :exec
UPDATE routines SET last_issue_id = $2 WHERE id = $1;

-- name: GetRoutine :one
SELECT * FROM routines WHERE id = $1;

-- name: ListRoutines :many
SELECT sqlc.embed(r), d.revision_id, d.revision_number FROM routines r JOIN documents d ON d.routine_id = r.id
WHERE r.company_id = @company_id AND r.id > @after
  AND (CAST(@reach AS TEXT) = '' OR CAST(@reach AS TEXT) LIKE '%[' || COALESCE(r.project_id, '') || ']%')
ORDER BY r.id LIMIT CAST(@max AS BIGINT);

-- name: DeleteRoutine :exec
DELETE FROM routines WHERE id = $1;

-- name: SaveRoutineTrigger :exec
INSERT INTO routine_triggers (
    id, company_id, routine_id, kind, label, enabled, cron_expression, timezone, sealed_secret, next_run_at, created_at, updated_at
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
ON CONFLICT (id) DO UPDATE SET
    label = excluded.label, enabled = excluded.enabled, cron_expression = excluded.cron_expression, timezone = excluded.timezone,
    sealed_secret = excluded.sealed_secret, next_run_at = excluded.next_run_at, updated_at = excluded.updated_at;

-- name: GetRoutineTrigger :one
SELECT * FROM routine_triggers WHERE id = $1;

-- name: ListRoutineTriggers :many
SELECT * FROM routine_triggers WHERE routine_id = @routine_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListDueRoutineTriggers :many
SELECT id FROM routine_triggers WHERE next_run_at > 0 AND next_run_at <= @now ORDER BY next_run_at;

-- name: DeleteRoutineTrigger :exec
DELETE FROM routine_triggers WHERE id = $1;

-- name: InsertRoutineFiring :exec
INSERT INTO routine_firings (id, routine_id, trigger_id, source, outcome, reason, issue_id, issue_identifier, delivery, scheduled_for, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: WebhookWasDelivered :one
SELECT EXISTS (SELECT 1 FROM routine_firings WHERE delivery = $1);

-- name: ListRoutineFirings :many
SELECT f.* FROM routine_firings f
WHERE f.routine_id = @routine_id AND f.id < @before
  AND (CAST(@reach AS TEXT) = '' OR f.issue_id IS NULL OR EXISTS (
      SELECT 1 FROM issues i WHERE i.id = f.issue_id AND CAST(@reach AS TEXT) LIKE '%[' || COALESCE(i.project_id, '') || ']%'
  ))
ORDER BY f.id DESC LIMIT CAST(@max AS BIGINT);
