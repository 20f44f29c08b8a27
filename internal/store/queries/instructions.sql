-- name: InsertInstructionRevision :one
INSERT INTO instruction_revisions (id, agent_id, number, entry_path, bundle, author_user_id, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7)
RETURNING *;

-- name: GetLatestInstructionRevision :one
SELECT * FROM instruction_revisions WHERE agent_id = $1 ORDER BY number DESC LIMIT 1;
