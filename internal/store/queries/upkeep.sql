-- name: ListRunsWithOldEvents :many
SELECT id, company_id FROM runs WHERE ended_at > 0 AND event_count > 0 AND ended_at < @before ORDER BY ended_at LIMIT CAST(@max AS BIGINT);

-- name: ListRunsOfDeletedIssue :many
-- Those that have events or may yet get some. A run that was picked belongs to the issue that it was picked for, and a trial also
-- goes with the issue that it is a trial of, unless a person has taken it further.
SELECT r.id, r.company_id, r.ended_at, r.facts FROM runs r
WHERE (r.issue_id = @issue_id OR r.replay_id = @issue_id OR r.picked_for = @issue_id) AND (r.event_count > 0 OR r.events_expired_at = 0)
  AND NOT EXISTS (SELECT 1 FROM issues i WHERE i.id = r.picked_for)
  AND (r.picked_for IS NOT NULL OR NOT EXISTS (
    SELECT 1 FROM runs later JOIN issues own ON own.id = later.issue_id WHERE later.issue_id = r.issue_id AND later.replay_id IS NULL
  ))
ORDER BY r.ended_at DESC LIMIT CAST(@max AS BIGINT);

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
