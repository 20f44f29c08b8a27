-- name: InsertRunBrief :exec
INSERT INTO run_briefs (run_id, brief) VALUES ($1, $2);

-- name: GetRunBrief :one
SELECT brief FROM run_briefs WHERE run_id = $1;

-- name: InsertReplay :exec
INSERT INTO replays (id, company_id, run_id, terms, created_at) VALUES ($1, $2, $3, $4, $5);

-- name: GetReplay :one
SELECT * FROM replays WHERE id = $1;

-- name: ListReplays :many
SELECT * FROM replays WHERE run_id = @run_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListReplayRuns :many
SELECT * FROM runs WHERE replay_id = $1 ORDER BY id;

-- name: ListLiveTrials :many
SELECT * FROM runs WHERE replay_id = $1 AND status IN ('queued', 'running') ORDER BY id;

-- name: CountRunCalls :many
SELECT kind, name, failed, count(*) AS calls FROM run_events
WHERE run_id = $1 AND kind IN ('tool_call', 'tool_result', 'command')
GROUP BY kind, name, failed ORDER BY name;
