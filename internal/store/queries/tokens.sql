-- name: GetTokenHolder :one
SELECT t.id, t.kind, t.company_id, t.user_id, t.agent_id, t.expires_at, t.for_operator,
       COALESCE(u.role, '') AS user_role, COALESCE(a.status, '') AS agent_status,
       CAST(CASE WHEN t.agent_id IS NULL THEN 0
            ELSE COALESCE((SELECT max(r.chain) FROM runs r WHERE r.status = 'running' AND r.agent_id = t.agent_id), 0) END AS BIGINT) AS chain
FROM tokens t LEFT JOIN users u ON u.id = t.user_id LEFT JOIN agents a ON a.id = t.agent_id
WHERE t.hash = $1;

-- name: GetToken :one
SELECT * FROM tokens WHERE id = $1 AND company_id IS NOT NULL;

-- name: SaveToken :exec
INSERT INTO tokens (id, hash, kind, name, company_id, user_id, agent_id, created_at, expires_at, for_operator)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT (hash) DO UPDATE SET name = excluded.name;

-- name: ListTokens :many
SELECT * FROM tokens
WHERE company_id = @company_id AND id > @after
  AND (CAST(@holder_id AS TEXT) = '' OR user_id = @holder_id OR agent_id = @holder_id)
ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteToken :exec
DELETE FROM tokens WHERE id = $1;

-- name: DeleteOperatorTokens :exec
-- Replacing the token also ends the sessions that were signed in with the old one.
DELETE FROM tokens WHERE tokens.company_id IS NULL AND (tokens.kind <> 'operator' OR tokens.name = $1)
  AND EXISTS (SELECT 1 FROM tokens old WHERE old.kind = 'operator' AND old.name = $1);

-- name: TakeToken :one
DELETE FROM tokens WHERE hash = $1 AND kind = $2 RETURNING *;

-- name: DeleteExpiredTokens :exec
DELETE FROM tokens WHERE expires_at > 0 AND expires_at <= $1;
