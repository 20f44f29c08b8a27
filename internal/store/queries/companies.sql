-- name: CountCompany :one
SELECT count(*) FROM companies WHERE id = $1;

-- name: InsertCompany :execrows
INSERT INTO companies (id, name, issue_prefix, created_at, updated_at)
VALUES (@id, @name, @issue_prefix, @now, @now)
ON CONFLICT DO NOTHING;

-- name: GetCompany :one
SELECT * FROM companies WHERE id = $1;

-- name: ListCompanies :many
SELECT * FROM companies
WHERE id > @after AND (CAST(@only_id AS TEXT) = '' OR id = @only_id)
ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: RenameCompany :one
UPDATE companies SET name = @name, updated_at = @now WHERE id = @id RETURNING *;

-- name: DeleteCompany :exec
DELETE FROM companies WHERE id = $1;

-- name: NextIssueNumber :one
UPDATE companies SET issue_count = issue_count + 1 WHERE id = $1 RETURNING issue_prefix, issue_count;
