-- name: GetCaptureUse :one
SELECT
    CAST(COALESCE((SELECT c.bytes FROM capture_charges c WHERE c.run_id = @run_id), 0) AS BIGINT) AS run_bytes,
    CAST((SELECT COALESCE(SUM(a.byte_size), 0) FROM assets a WHERE a.company_id = @company_id AND a.kind = 'capture')
        + (SELECT COALESCE(SUM(s.reserved), 0) FROM asset_slots s WHERE s.company_id = @company_id AND s.reserved > 0) AS BIGINT) AS company_bytes;

-- name: ChargeCapture :exec
INSERT INTO capture_charges (run_id, bytes) VALUES ($1, $2)
ON CONFLICT (run_id) DO UPDATE SET bytes = capture_charges.bytes + excluded.bytes;

-- name: ReserveAssetSlot :execrows
UPDATE asset_slots SET reserved = $2 WHERE id = $1 AND expires_at > 0;

-- name: FindCapture :one
SELECT * FROM assets WHERE run_id = CAST(@run_id AS TEXT) AND sha256 = @sha256 AND kind = 'capture' ORDER BY id LIMIT 1;

-- name: ReplaceReceiptResponse :execrows
UPDATE receipts SET response = $3, captured = TRUE WHERE scope = $1 AND key = $2 AND NOT captured;
