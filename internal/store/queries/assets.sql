-- name: InsertAsset :exec
INSERT INTO assets (id, company_id, kind, name, content_type, byte_size, sha256, issue_id, attachment_id, title,
    created_by_agent_id, created_by_user_id, run_id, created_at, folder_path, executable)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16);

-- name: GetAsset :one
SELECT * FROM assets WHERE id = $1;

-- name: ListAssets :many
SELECT a.* FROM assets a
WHERE a.company_id = @company_id AND a.id > @after
  AND (CAST(@reach AS TEXT) = '' OR CASE
      WHEN a.issue_id IS NOT NULL THEN EXISTS (
          SELECT 1 FROM issues i WHERE i.id = a.issue_id AND CAST(@reach AS TEXT) LIKE '%[' || COALESCE(i.project_id, '') || ']%'
      )
      WHEN a.run_id IS NOT NULL THEN NOT EXISTS (
          SELECT 1 FROM run_projects p WHERE p.run_id = a.run_id AND NOT p.created AND CAST(@reach AS TEXT) NOT LIKE '%[' || p.project_id || ']%'
      )
      ELSE CAST(@reach AS TEXT) LIKE '%[]%'
  END)
ORDER BY a.id LIMIT CAST(@max AS BIGINT);

-- name: DeleteAsset :exec
DELETE FROM assets WHERE id = $1;

-- name: GetAttachment :one
SELECT * FROM assets WHERE attachment_id = CAST(@id AS TEXT);

-- name: ListAttachments :many
SELECT * FROM assets WHERE issue_id = CAST(@issue_id AS TEXT) AND attachment_id > CAST(@after AS TEXT)
ORDER BY attachment_id LIMIT CAST(@max AS BIGINT);

-- name: InsertAssetSlot :exec
INSERT INTO asset_slots (id, company_id, reserved, expires_at) VALUES ($1, $2, 0, $3);

-- name: FillAssetSlot :execrows
UPDATE asset_slots SET asset_id = id, reserved = 0, expires_at = 0 WHERE id = $1 AND expires_at > 0;

-- name: CloseAssetSlot :execrows
UPDATE asset_slots SET expires_at = 0 WHERE id = $1 AND asset_id IS NULL;

-- name: DeleteAssetSlot :exec
DELETE FROM asset_slots WHERE id = $1;

-- name: ListAbandonedAssetSlots :many
SELECT id FROM asset_slots WHERE asset_id IS NULL AND expires_at <= @now AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListInputAttachments :many
-- People's come before agents', and then the newest first. The files of a plain folder are in the workspace already.
SELECT * FROM assets WHERE issue_id = CAST(@issue_id AS TEXT) AND folder_path = ''
ORDER BY CASE WHEN created_by_agent_id IS NULL THEN 0 ELSE 1 END, attachment_id DESC;
