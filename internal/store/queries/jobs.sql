-- name: InsertRunnerJob :exec
INSERT INTO runner_jobs (id, host_id, created_at, request) VALUES ($1, $2, $3, $4);

-- name: GetRunnerJob :one
SELECT link_id, reply FROM runner_jobs WHERE id = $1;

-- name: ListUnsentRunnerJobs :many
SELECT id, request FROM runner_jobs WHERE host_id = @host_id AND link_id = '' AND created_at > @since ORDER BY id;

-- name: SendRunnerJob :execrows
UPDATE runner_jobs SET link_id = $2 WHERE id = $1 AND link_id = '';

-- name: AnswerRunnerJob :exec
UPDATE runner_jobs SET reply = $2 WHERE id = $1;

-- name: DeleteRunnerJob :exec
DELETE FROM runner_jobs WHERE id = @id OR created_at < @abandoned_before;

-- name: ListHostsThere :many
SELECT * FROM runner_hosts WHERE online_until > $1 AND NOT draining ORDER BY id;

-- name: GetLastRunOnRunner :one
SELECT * FROM runs WHERE (issue_id = $1 OR picked_for = $1) AND runner_id = $2 ORDER BY id DESC LIMIT 1;

-- name: ListIssueRunIDs :many
SELECT id FROM runs WHERE (issue_id = $1 OR picked_for = $1) AND work_mode = 'standard';
