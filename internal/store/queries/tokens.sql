-- name: GetTokenByHash :one
SELECT * FROM tokens WHERE hash = $1;

-- name: InsertToken :exec
INSERT INTO tokens (id, hash, kind, name, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: DeleteOperatorTokens :exec
DELETE FROM tokens WHERE kind = 'operator' AND name = $1;
