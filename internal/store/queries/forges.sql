-- name: SaveForge :exec
INSERT INTO forges (
    id, company_id, name, name_key, kind, url, credential_policy, agent_id, agent_since, label, mention, sealed_webhook_secret,
    deliveries, created_at, updated_at
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, name_key = excluded.name_key, kind = excluded.kind, url = excluded.url,
    credential_policy = excluded.credential_policy, agent_id = excluded.agent_id, agent_since = excluded.agent_since,
    label = excluded.label, mention = excluded.mention, sealed_webhook_secret = excluded.sealed_webhook_secret,
    updated_at = excluded.updated_at;

-- name: GetForge :one
SELECT * FROM forges WHERE id = $1;

-- name: ListForges :many
SELECT * FROM forges WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListAllForges :many
SELECT * FROM forges ORDER BY id;

-- name: DeleteForge :exec
DELETE FROM forges WHERE id = $1;

-- name: CountForgeDelivery :exec
UPDATE forges SET deliveries = deliveries + 1 WHERE id = $1;

-- name: SaveForgeCredential :exec
INSERT INTO forge_credentials (forge_id, owner, login, sealed, updated_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (forge_id, owner) DO UPDATE SET login = excluded.login, sealed = excluded.sealed, updated_at = excluded.updated_at;

-- name: GetForgeCredential :one
SELECT * FROM forge_credentials WHERE forge_id = $1 AND owner = $2;

-- name: ListForgeCredentials :many
SELECT owner, login, updated_at FROM forge_credentials WHERE forge_id = $1 ORDER BY updated_at, owner;

-- name: DeleteForgeCredential :exec
DELETE FROM forge_credentials WHERE forge_id = $1 AND owner = $2;

-- name: DeleteForgeCredentialsOf :exec
DELETE FROM forge_credentials WHERE owner = $1;

-- name: DeleteForgeNotices :exec
DELETE FROM notices WHERE kind = 'forge' AND subject_id LIKE @pattern;

-- name: GetForgeCursor :one
SELECT read_until FROM forge_cursors WHERE forge_id = $1 AND repository = $2;

-- name: SaveForgeCursor :exec
INSERT INTO forge_cursors (forge_id, repository, read_until) VALUES ($1, $2, $3)
ON CONFLICT (forge_id, repository) DO UPDATE SET read_until = excluded.read_until;

-- name: HasForgeEvent :one
SELECT EXISTS (SELECT 1 FROM forge_events WHERE company_id = $1 AND key = $2);

-- name: InsertForgeEvent :execrows
INSERT INTO forge_events (company_id, key) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: GetForgeWrite :one
SELECT * FROM forge_writes WHERE company_id = $1 AND key = $2;

-- name: SaveForgeWrite :exec
INSERT INTO forge_writes (company_id, key, sent_at, result) VALUES ($1, $2, $3, $4)
ON CONFLICT (company_id, key) DO UPDATE SET sent_at = excluded.sent_at, result = excluded.result;

-- name: LeaseForgePoller :execrows
INSERT INTO forge_poller (id, server_id, lease_until) VALUES (1, @server_id, @lease_until)
ON CONFLICT (id) DO UPDATE SET server_id = excluded.server_id, lease_until = excluded.lease_until
WHERE forge_poller.server_id = excluded.server_id OR forge_poller.lease_until <= @now;

-- name: ReleaseForgePoller :exec
DELETE FROM forge_poller WHERE server_id = $1;

-- name: HasForgeWork :one
SELECT CAST(EXISTS (SELECT 1 FROM forge_links WHERE active) OR EXISTS (SELECT 1 FROM forges WHERE agent_id IS NOT NULL) AS BOOLEAN);

-- name: HasForgeCredential :one
SELECT EXISTS (SELECT 1 FROM forge_credentials WHERE owner = $1);
