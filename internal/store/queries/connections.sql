-- name: SaveConnection :exec
INSERT INTO connections (
    id, company_id, name, name_key, connector_id, config, generation, sealed_inbound_key,
    health, health_reason, checked_at, failed_checks, listed, warnings, created_at, updated_at
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, name_key = excluded.name_key, config = excluded.config, generation = excluded.generation,
    sealed_inbound_key = excluded.sealed_inbound_key, health = excluded.health, health_reason = excluded.health_reason,
    checked_at = excluded.checked_at, failed_checks = excluded.failed_checks, listed = excluded.listed,
    warnings = excluded.warnings, updated_at = excluded.updated_at;

-- name: GetConnection :one
SELECT * FROM connections WHERE id = $1;

-- name: GetConnectionByName :one
SELECT * FROM connections WHERE company_id = $1 AND name_key = $2;

-- name: ListConnections :many
SELECT * FROM connections WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListConnectorConnections :many
SELECT * FROM connections WHERE connector_id = $1 ORDER BY id;

-- name: ListConnectionsCheckedBefore :many
SELECT * FROM connections WHERE checked_at < $1 ORDER BY checked_at;

-- name: DeleteConnection :exec
DELETE FROM connections WHERE id = $1;

-- name: SaveConnectionTool :exec
INSERT INTO connection_tools (connection_id, name, company_id, exposed_name, present, seen_digest, accepted_digest, risk, pin_digest, seen, accepted)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (connection_id, name) DO UPDATE SET
    exposed_name = excluded.exposed_name, present = excluded.present, seen_digest = excluded.seen_digest,
    accepted_digest = excluded.accepted_digest, risk = excluded.risk, pin_digest = excluded.pin_digest, seen = excluded.seen, accepted = excluded.accepted;

-- name: ListConnectionTools :many
SELECT * FROM connection_tools WHERE connection_id = $1;

-- name: PageConnectionTools :many
SELECT * FROM connection_tools WHERE connection_id = @connection_id AND present
ORDER BY exposed_name LIMIT CAST(@max AS BIGINT) OFFSET CAST(@skip AS BIGINT);

-- name: CountQuarantinedTools :one
SELECT COUNT(*) FROM connection_tools WHERE connection_id = $1 AND present AND seen_digest <> accepted_digest;

-- name: DeleteConnectionTools :exec
DELETE FROM connection_tools WHERE connection_id = $1;

-- name: GetExposedTool :one
SELECT name FROM connection_tools WHERE company_id = $1 AND exposed_name = $2;

-- name: ListToolCallFacts :many
-- Returns what decides a call of a tool: a row for each of the agent's grants of its connection, or one row with no grant.
SELECT sqlc.embed(c), t.name AS tool_name, t.present, t.seen_digest, t.accepted_digest, t.risk, t.pin_digest,
       n.generation AS connector_generation, g.effect AS grant_effect, g.tool AS grant_tool, g.risk AS grant_risk,
       EXISTS (SELECT 1 FROM connection_opt_ins o WHERE o.connection_id = c.id AND o.user_id = @user_id) AS opted_in,
       EXISTS (SELECT 1 FROM receipts r WHERE r.scope = @scope AND r.key = @key) AS has_receipt
FROM connection_tools t JOIN connections c ON c.id = t.connection_id
LEFT JOIN connectors n ON n.id = c.connector_id AND n.company_id = c.company_id
LEFT JOIN tool_grants g ON g.agent_id = @agent_id AND g.connection_id = c.id
WHERE t.company_id = @company_id AND t.exposed_name = @exposed_name;

-- name: ListGrants :many
SELECT g.effect, g.connection_id, g.tool, g.risk, c.name AS connection_name
FROM tool_grants g JOIN connections c ON c.id = g.connection_id WHERE g.agent_id = $1 ORDER BY g.position;

-- name: ClearGrants :exec
DELETE FROM tool_grants WHERE agent_id = $1;

-- name: InsertGrant :exec
INSERT INTO tool_grants (agent_id, position, effect, connection_id, tool, risk) VALUES ($1, $2, $3, $4, $5, $6);

-- name: SaveCredential :exec
INSERT INTO connection_credentials (connection_id, owner, sealed, updated_at) VALUES ($1, $2, $3, $4)
ON CONFLICT (connection_id, owner) DO UPDATE SET sealed = excluded.sealed, updated_at = excluded.updated_at;

-- name: RenewCredential :exec
UPDATE connection_credentials SET sealed = @renewed WHERE connection_id = @connection_id AND owner = @owner AND sealed = @sealed;

-- name: GetCredential :one
SELECT sealed, updated_at FROM connection_credentials WHERE connection_id = $1 AND owner = $2;

-- name: ListCredentials :many
SELECT owner, updated_at FROM connection_credentials WHERE connection_id = $1 ORDER BY owner;

-- name: DeleteCredential :exec
DELETE FROM connection_credentials WHERE connection_id = $1 AND owner = $2;

-- name: DeleteCredentials :exec
DELETE FROM connection_credentials WHERE connection_id = $1;

-- name: InsertSignIn :exec
INSERT INTO connection_sign_ins (state_hash, connection_id, sealed, expires_at) VALUES ($1, $2, $3, $4);

-- name: TakeSignIn :one
DELETE FROM connection_sign_ins WHERE state_hash = $1 RETURNING *;

-- name: DeleteExpiredSignIns :exec
DELETE FROM connection_sign_ins WHERE connection_id = $1 AND expires_at < $2;

-- name: OptIn :exec
INSERT INTO connection_opt_ins (connection_id, user_id) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: OptOut :exec
DELETE FROM connection_opt_ins WHERE connection_id = $1 AND user_id = $2;

-- name: HasOptedIn :one
SELECT EXISTS (SELECT 1 FROM connection_opt_ins WHERE connection_id = $1 AND user_id = $2);

-- name: SetIssueOrigin :exec
UPDATE issues SET origin_connection_id = $2 WHERE id = $1;

-- name: SkipConnectionGeneration :exec
UPDATE connections SET generation = generation + 2 WHERE id = $1;

-- name: ListConnectionGrants :many
SELECT * FROM tool_grants WHERE connection_id = $1 ORDER BY agent_id, position;

-- name: ClearConnectionGrants :exec
DELETE FROM tool_grants WHERE connection_id = $1;

-- name: AppendGrant :exec
INSERT INTO tool_grants (agent_id, position, effect, connection_id, tool, risk)
VALUES ($1, (SELECT COALESCE(max(g.position), 0) + 1 FROM tool_grants g WHERE g.agent_id = $1), $2, $3, $4, $5);
