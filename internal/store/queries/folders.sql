-- name: GetIssueFolder :one
SELECT * FROM issue_folders WHERE issue_id = $1;

-- name: SaveIssueFolder :exec
INSERT INTO issue_folders (issue_id, run_id, complete) VALUES ($1, $2, $3)
ON CONFLICT (issue_id) DO UPDATE SET run_id = excluded.run_id, complete = excluded.complete;

-- name: ListFolderFiles :many
SELECT * FROM assets WHERE issue_id = CAST(@issue_id AS TEXT) AND folder_path <> '' ORDER BY folder_path;

-- name: DeleteFolderFile :exec
DELETE FROM assets WHERE issue_id = CAST(@issue_id AS TEXT) AND folder_path = @folder_path AND folder_path <> '';
