-- name: InsertLineComment :exec
INSERT INTO line_comments (
    id, issue_id, number, author, commit_id, path, line, start_line, old_side, quote, body, answer,
    link_id, forge_id, forge_thread_id, url, reply_due, created_at, blob_id, comment_id
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20);

-- name: LastLineCommentNumber :one
SELECT CAST(COALESCE(MAX(number), 0) AS BIGINT) FROM line_comments WHERE issue_id = $1;

-- name: GetLineComment :one
SELECT * FROM line_comments WHERE issue_id = $1 AND number = $2;

-- name: AnswerLineComment :exec
UPDATE line_comments SET answer = $2 WHERE id = $1;

-- name: SetLineCommentsComment :exec
UPDATE line_comments SET comment_id = $2 WHERE id = $1;

-- name: ListDueReplies :many
SELECT * FROM line_comments WHERE issue_id = $1 AND link_id = $2 AND reply_due ORDER BY number;

-- name: MarkReplied :exec
UPDATE line_comments SET reply_due = FALSE WHERE id = $1;
