-- name: SaveForgeLink :exec
INSERT INTO forge_links (id, company_id, issue_id, role, forge_id, repository, number, active, synced, revision, retry_at, state)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
ON CONFLICT (id) DO UPDATE SET
    forge_id = excluded.forge_id, repository = excluded.repository, number = excluded.number, active = excluded.active,
    synced = excluded.synced, retry_at = excluded.retry_at, state = excluded.state;

-- name: GetForgeLink :one
SELECT * FROM forge_links WHERE id = $1;

-- name: ListIssueForgeLinks :many
SELECT * FROM forge_links WHERE issue_id = $1 ORDER BY id DESC;

-- name: ListForgeLinksTo :many
SELECT * FROM forge_links WHERE forge_id = @forge_id AND number = @number AND LOWER(repository) = LOWER(CAST(@repository AS TEXT))
ORDER BY id DESC;

-- name: ListActiveLinksOfForge :many
SELECT * FROM forge_links WHERE forge_id = $1 AND active;

-- name: ListActiveForgeLinks :many
SELECT sqlc.embed(l), i.responsible_user_id, i.assignee_agent_id FROM forge_links l JOIN issues i ON i.id = l.issue_id WHERE l.active;

-- name: TouchIssueForgeLinks :exec
UPDATE forge_links SET revision = revision + 1, retry_at = 0 WHERE issue_id = $1 AND active;

-- name: TouchCompanyForgeLinks :exec
UPDATE forge_links SET revision = revision + 1, retry_at = 0 WHERE company_id = $1 AND active;

-- name: SetIssueForge :exec
UPDATE issues SET forge = $2 WHERE id = $1;

-- name: TouchIssueSourceLink :exec
UPDATE forge_links SET revision = revision + 1 WHERE issue_id = $1 AND role = 'source' AND active;

-- name: RenameLinkedRepository :exec
UPDATE forge_links SET repository = @new_name WHERE forge_id = @forge_id AND LOWER(repository) = LOWER(CAST(@old_name AS TEXT));
