-- name: GetReceipt :one
SELECT * FROM receipts WHERE scope = $1 AND key = $2;

-- name: InsertReceipt :execrows
INSERT INTO receipts (scope, key, id, company_id, run_id, name, operation, digest, status, created_at, response)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT DO NOTHING;

-- name: InsertNewReceipt :exec
INSERT INTO receipts (scope, key, id, company_id, run_id, name, operation, digest, status, created_at, response)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: ListRunReceipts :many
SELECT id, key, name, operation, digest, status, created_at, substr(response, 1, 24577) AS response
FROM receipts WHERE run_id = @run_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteCompanyReceipts :exec
DELETE FROM receipts WHERE company_id = $1;

-- name: SetReceiptResponse :exec
UPDATE receipts SET response = $3 WHERE scope = $1 AND key = $2;

-- name: DeleteReceipt :exec
DELETE FROM receipts WHERE scope = $1 AND key = $2;
