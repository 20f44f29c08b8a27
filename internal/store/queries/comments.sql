-- name: InsertComment :exec
INSERT INTO comments (id, company_id, issue_id, author_agent_id, author_user_id, run_id, undelivered, delivered_run_id, created_at, body)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: ListComments :many
SELECT * FROM comments WHERE issue_id = @issue_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListLatestComments :many
SELECT * FROM comments WHERE issue_id = @issue_id AND id < @before ORDER BY id DESC LIMIT CAST(@max AS BIGINT);

-- name: ListUndeliveredComments :many
SELECT * FROM comments WHERE issue_id = $1 AND undelivered ORDER BY id;

-- name: GetComment :one
SELECT * FROM comments WHERE id = $1;

-- name: SetCommentBody :exec
UPDATE comments SET body = $2 WHERE id = $1;

-- name: DeleteComment :exec
DELETE FROM comments WHERE id = $1;

-- name: MarkCommentDelivered :exec
UPDATE comments SET undelivered = FALSE, delivered_run_id = $2 WHERE id = $1;

-- name: ListDeliveredComments :many
SELECT * FROM comments WHERE delivered_run_id = $1;
