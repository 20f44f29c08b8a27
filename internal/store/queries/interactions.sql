-- name: SaveInteraction :exec
INSERT INTO interactions (
    id, company_id, issue_id, kind, status, idempotency_key, continuation_policy, payload, result, source_run_id,
    created_by_agent_id, created_by_user_id, resolved_by_user_id, undelivered, created_at, resolved_at, accepts_plan
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
ON CONFLICT (id) DO UPDATE SET
    status = excluded.status, result = excluded.result, resolved_by_user_id = excluded.resolved_by_user_id,
    undelivered = excluded.undelivered, resolved_at = excluded.resolved_at;

-- name: GetInteraction :one
SELECT * FROM interactions WHERE issue_id = $1 AND id = $2;

-- name: GetInteractionByKey :one
SELECT * FROM interactions WHERE issue_id = $1 AND idempotency_key = $2;

-- name: ListInteractions :many
SELECT * FROM interactions WHERE issue_id = @issue_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListLatestInteractions :many
SELECT * FROM interactions WHERE issue_id = @issue_id AND status <> 'cancelled'
ORDER BY undelivered DESC, id DESC LIMIT CAST(@max AS BIGINT);

-- name: ListPendingInteractions :many
SELECT n.* FROM interactions n
WHERE n.company_id = @company_id AND n.status = 'pending' AND n.id > @after
  AND (CAST(@reach AS TEXT) = '' OR EXISTS (
      SELECT 1 FROM issues i WHERE i.id = n.issue_id AND CAST(@reach AS TEXT) LIKE '%[' || COALESCE(i.project_id, '') || ']%'
  ))
ORDER BY n.id LIMIT CAST(@max AS BIGINT);

-- name: CancelPendingInteractions :exec
UPDATE interactions SET status = 'cancelled', resolved_at = $2 WHERE issue_id = $1 AND status = 'pending';

-- name: MarkAnswerDelivered :exec
UPDATE interactions SET undelivered = FALSE WHERE id = $1;

-- name: WaitsForPerson :one
SELECT CAST(
    EXISTS (SELECT 1 FROM interactions i WHERE i.issue_id = $1 AND i.status = 'pending')
    OR EXISTS (SELECT 1 FROM approvals a WHERE a.issue_id = $1 AND a.status = 'pending')
AS BOOLEAN);

-- name: HasNews :one
SELECT CAST(
    EXISTS (SELECT 1 FROM comments c WHERE c.issue_id = $1 AND c.undelivered)
    OR EXISTS (SELECT 1 FROM interactions i WHERE i.issue_id = $1 AND i.undelivered)
AS BOOLEAN);
