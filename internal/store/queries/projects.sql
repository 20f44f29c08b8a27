-- name: SaveProject :exec
INSERT INTO projects (id, company_id, name, repository, base_branch, setup_command, check_command, created_at, updated_at, description, hosts,
    share_registry_tokens, pull_requests, test_paths)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, repository = excluded.repository, base_branch = excluded.base_branch,
    setup_command = excluded.setup_command, check_command = excluded.check_command,
    updated_at = excluded.updated_at, description = excluded.description, hosts = excluded.hosts,
    share_registry_tokens = excluded.share_registry_tokens, pull_requests = excluded.pull_requests, test_paths = excluded.test_paths;

-- name: GetProject :one
SELECT * FROM projects WHERE id = $1;

-- name: GetProjectBrief :one
SELECT id, company_id, name, repository, base_branch, setup_command, check_command, created_at, updated_at, '' AS description, hosts,
    share_registry_tokens, pull_requests, test_paths
FROM projects WHERE id = $1;

-- name: ListProjects :many
SELECT id, company_id, name, repository, base_branch, setup_command, check_command, created_at, updated_at, '' AS description, hosts,
    share_registry_tokens, pull_requests, test_paths
FROM projects WHERE company_id = @company_id AND id > @after
  AND (CAST(@reach AS TEXT) = '' OR CAST(@reach AS TEXT) LIKE '%[' || id || ']%')
ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ProjectHasIssues :one
SELECT EXISTS (SELECT 1 FROM issues WHERE project_id = $1);

-- name: DeleteProject :exec
DELETE FROM projects WHERE id = $1;
