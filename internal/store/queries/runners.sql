-- name: SaveRunner :exec
INSERT INTO runners (id, company_id, name, token_hash, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (id) DO UPDATE SET name = excluded.name, updated_at = excluded.updated_at;

-- name: GetRunner :one
SELECT * FROM runners WHERE id = $1;

-- name: GetRunnerByToken :one
SELECT * FROM runners WHERE token_hash = $1;

-- name: ListRunners :many
SELECT * FROM runners WHERE company_id = @company_id AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteRunner :exec
DELETE FROM runners WHERE id = $1;

-- name: SaveHost :exec
INSERT INTO runner_hosts (id, runner_id, link_id, description, draining, seen_at, online_until, instance, instance_since)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (id) DO UPDATE SET link_id = excluded.link_id, description = excluded.description,
    draining = excluded.draining, seen_at = excluded.seen_at, online_until = excluded.online_until,
    instance = excluded.instance, instance_since = excluded.instance_since;

-- name: GetHost :one
SELECT * FROM runner_hosts WHERE id = $1;

-- name: ListHosts :many
SELECT * FROM runner_hosts WHERE runner_id = $1 ORDER BY seen_at DESC LIMIT 500;

-- name: TouchHost :execrows
UPDATE runner_hosts SET seen_at = @now, online_until = @online_until WHERE id = @id AND link_id = @link_id;

-- name: DrainHost :exec
UPDATE runner_hosts SET draining = TRUE WHERE id = $1 AND link_id = $2;

-- name: DeleteHostsUnseenSince :exec
DELETE FROM runner_hosts WHERE runner_id = $1 AND seen_at < $2;

-- name: ListOnlineHosts :many
SELECT h.* FROM runner_hosts h LEFT JOIN runners r ON r.id = h.runner_id
WHERE h.online_until > @now AND NOT h.draining AND (h.runner_id IS NULL OR r.company_id = @company_id);

-- name: ListDueRuns :many
SELECT sqlc.embed(r), a.settings FROM runs r JOIN agents a ON a.id = r.agent_id
WHERE r.status = 'queued' AND r.not_before <= @now AND r.id > @after
  AND (CAST(@company_id AS TEXT) = '' OR r.company_id = @company_id)
ORDER BY r.id LIMIT CAST(@max AS BIGINT);

-- name: GetLiveMaker :one
-- Returns the parent of a sub-issue that was made by the parent's live run and has yet to start from that run's work.
SELECT parent.identifier FROM issues i
JOIN issues parent ON parent.id = i.parent_id AND parent.project_id = i.project_id
JOIN projects p ON p.id = i.project_id AND p.repository <> ''
JOIN runs maker ON maker.issue_id = parent.id AND maker.status = 'running' AND maker.work_mode = 'standard'
WHERE i.id = $1 AND i.branch IS NULL AND maker.agent_id = i.created_by_agent_id AND maker.started_at <= i.created_at;

-- name: GetUndeliveredBlocker :one
SELECT blocker.identifier FROM issue_blockers b
JOIN issues i ON i.id = b.issue_id
JOIN issues blocker ON blocker.id = b.blocker_id AND blocker.project_id = i.project_id AND blocker.status = 'done'
JOIN notices n ON n.subject_id = blocker.id AND n.kind = 'undelivered_branch' AND NOT n.dismissed
WHERE b.issue_id = $1 LIMIT 1;

-- name: ListLastStandardRuns :many
SELECT * FROM runs WHERE (issue_id = $1 OR picked_for = $1) AND work_mode = 'standard' AND role = 'assignee' AND started_at > 0
ORDER BY id DESC LIMIT 10;

-- name: ListNewsForRunner :many
-- An unseen comment from before the run's start did not fit into its prompt, which says how to read it.
SELECT r.id AS run_id, r.fence, c.id AS comment_id FROM runs r JOIN comments c ON c.issue_id = r.issue_id AND c.undelivered
WHERE r.status = 'running' AND r.runner_id = $1 AND r.role = 'assignee' AND r.stop_reason = '' AND c.author_user_id IS NOT NULL
  AND c.created_at >= r.started_at
ORDER BY c.id;

-- name: SetRunSteeredBy :exec
UPDATE runs SET responsible_user_id = $2, chain = 1 WHERE id = $1;

-- name: ListDoneBlockers :many
SELECT i.* FROM issue_blockers b JOIN issues i ON i.id = b.blocker_id
WHERE b.issue_id = $1 AND i.status = 'done' AND i.branch IS NOT NULL ORDER BY i.number LIMIT 200;

-- name: ListChildrenWithBranches :many
SELECT * FROM issues WHERE parent_id = $1 AND status <> 'cancelled' AND branch IS NOT NULL ORDER BY number LIMIT 200;
