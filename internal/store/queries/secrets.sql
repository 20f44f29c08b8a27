-- name: SaveSecret :one
INSERT INTO secrets (id, company_id, key, sealed, created_at, updated_at)
VALUES (@id, @company_id, @key, @sealed, @now, @now)
ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed, updated_at = excluded.updated_at
RETURNING *;

-- name: GetSecret :one
SELECT * FROM secrets WHERE id = $1;

-- name: GetSecretByKey :one
SELECT * FROM secrets WHERE company_id = $1 AND key = $2;

-- name: ListSecrets :many
SELECT * FROM secrets WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteSecret :exec
DELETE FROM secrets WHERE id = $1;
