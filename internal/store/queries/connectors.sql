-- name: SaveConnector :exec
INSERT INTO connectors (id, company_id, name, generation, options, current_release, runtime_id, previous_release, previous_runtime_id, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, generation = excluded.generation, options = excluded.options,
    current_release = excluded.current_release, runtime_id = excluded.runtime_id,
    previous_release = excluded.previous_release, previous_runtime_id = excluded.previous_runtime_id, updated_at = excluded.updated_at;

-- name: GetConnector :one
SELECT * FROM connectors WHERE id = $1;

-- name: GetConnectorGeneration :one
SELECT generation FROM connectors WHERE company_id = $1 AND id = $2;

-- name: CountConnectorsNamed :one
SELECT count(*) FROM connectors WHERE company_id = $1 AND name = $2 AND id <> $3;

-- name: ListConnectors :many
SELECT * FROM connectors WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListAllConnectors :many
SELECT * FROM connectors;

-- name: ListConnectorsOfRuntime :many
SELECT * FROM connectors WHERE runtime_id = $1 OR previous_runtime_id = $1 ORDER BY id;

-- name: DeleteConnector :exec
DELETE FROM connectors WHERE id = $1;

-- name: SaveConnectorRuntime :exec
INSERT INTO connector_runtimes (id, company_id, name, supplied, profile, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (id) DO UPDATE SET profile = excluded.profile, updated_at = excluded.updated_at;

-- name: GetConnectorRuntime :one
SELECT * FROM connector_runtimes WHERE id = $1;

-- name: GetConnectorRuntimeByName :one
SELECT * FROM connector_runtimes WHERE company_id = $1 AND name = $2;

-- name: ListConnectorRuntimes :many
SELECT * FROM connector_runtimes WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteConnectorRuntime :exec
DELETE FROM connector_runtimes WHERE id = $1;

-- name: InsertConnectorKey :execrows
INSERT INTO connector_keys (id, company_id, name, public_key, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: GetConnectorKey :one
SELECT * FROM connector_keys WHERE id = $1;

-- name: ListConnectorKeys :many
SELECT * FROM connector_keys WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteConnectorKey :exec
DELETE FROM connector_keys WHERE id = $1;
