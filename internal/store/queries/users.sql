-- name: SaveUser :exec
INSERT INTO users (id, company_id, name, email, role, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (id) DO UPDATE SET name = excluded.name, email = excluded.email, role = excluded.role, updated_at = excluded.updated_at;

-- name: GetUser :one
SELECT * FROM users WHERE id = $1;

-- name: GetUserByEmail :one
SELECT * FROM users WHERE company_id = $1 AND email = $2;

-- name: ListUsers :many
SELECT * FROM users WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: CountOwners :one
SELECT COUNT(*) FROM users WHERE company_id = $1 AND role = 'owner';

-- name: UnassignUser :exec
UPDATE issues SET assignee_user_id = NULL WHERE assignee_user_id = $1;

-- name: DeleteUser :exec
DELETE FROM users WHERE id = $1;
