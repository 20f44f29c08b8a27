-- name: SaveAgent :one
INSERT INTO agents (id, company_id, name, name_key, role, title, reports_to, status, api_tools, wake_on_demand, settings, created_at, updated_at)
VALUES (@id, @company_id, @name, @name_key, @role, @title, @reports_to, @status, @api_tools, @wake_on_demand, @settings, @now, @now)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, name_key = excluded.name_key, role = excluded.role, title = excluded.title,
    reports_to = excluded.reports_to, status = excluded.status, api_tools = excluded.api_tools,
    wake_on_demand = excluded.wake_on_demand, settings = excluded.settings, updated_at = excluded.updated_at
RETURNING *;

-- name: GetAgent :one
SELECT * FROM agents WHERE id = $1;

-- name: GetAgentByName :one
SELECT * FROM agents WHERE company_id = $1 AND name_key = $2;

-- name: ListAgents :many
SELECT * FROM agents WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteAgent :exec
DELETE FROM agents WHERE id = $1;

-- name: ListAgentNames :many
SELECT id, name_key FROM agents WHERE company_id = $1 AND status <> 'terminated';
