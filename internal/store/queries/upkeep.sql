-- name: ListRunsWithOldEvents :many
SELECT id, company_id FROM runs WHERE ended_at > 0 AND event_count > 0 AND ended_at < @before ORDER BY ended_at LIMIT CAST(@max AS BIGINT);

-- name: DeleteRunEventsAfter :exec
DELETE FROM run_events WHERE run_id = $1 AND seq > $2;

-- name: ShortenRunEvents :exec
UPDATE runs SET event_count = $2, events_expired_at = $3 WHERE id = $1;

-- name: DeleteRunPatch :exec
DELETE FROM run_patches WHERE run_id = $1;

-- name: ListOldCaptures :many
SELECT * FROM assets WHERE kind = 'capture' AND created_at < @before ORDER BY created_at LIMIT CAST(@max AS BIGINT);

-- name: GetMasterKeyMark :one
SELECT mark FROM master_key_marks WHERE id = 1;

-- name: InsertMasterKeyMark :exec
INSERT INTO master_key_marks (id, mark) VALUES (1, $1) ON CONFLICT DO NOTHING;

-- name: GetBlobMark :one
SELECT digest FROM blob_marks WHERE id = 1;

-- name: InsertBlobMark :exec
INSERT INTO blob_marks (id, digest) VALUES (1, $1) ON CONFLICT DO NOTHING;

-- name: CountWork :one
SELECT (SELECT count(*) FROM runs WHERE status = 'queued') AS queued,
       (SELECT count(*) FROM runs WHERE status = 'running') AS running,
       (SELECT count(*) FROM wakes WHERE held_by IS NULL AND NOT held_by_allowance) AS wakes,
       (SELECT count(*) FROM wakes WHERE held_by IS NOT NULL OR held_by_allowance) AS held,
       (SELECT count(*) FROM notices WHERE NOT dismissed) AS notices;
