-- name: SetIssueTrialOf :exec
UPDATE issues SET trial_of = $2 WHERE id = $1;

-- name: DeleteProjectTrials :exec
DELETE FROM issues WHERE project_id = $1 AND trial_of <> ''
  AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.issue_id = issues.id AND r.status IN ('queued', 'running'));

-- name: SaveAttemptSet :exec
INSERT INTO attempt_sets (issue_id, status, picked_issue_id) VALUES ($1, $2, $3)
ON CONFLICT (issue_id) DO UPDATE SET status = excluded.status, picked_issue_id = excluded.picked_issue_id;

-- name: GetAttemptSet :one
SELECT * FROM attempt_sets WHERE issue_id = $1;

-- name: ListChangedAttemptSets :many
-- The last attempt has ended, or the issue was closed before that, or a person has merged an attempt.
SELECT s.issue_id FROM attempt_sets s JOIN issues i ON i.id = s.issue_id
WHERE s.status <> 'picked' AND (
    s.status = 'running' AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.replay_id = s.issue_id AND r.status IN ('queued', 'running'))
    OR i.status IN ('done', 'cancelled')
    AND EXISTS (SELECT 1 FROM runs r WHERE r.replay_id = s.issue_id AND r.status IN ('queued', 'running') AND r.stop_reason = '')
    OR i.branch_base IS NULL
    AND EXISTS (SELECT 1 FROM runs r JOIN issues a ON a.id = r.issue_id WHERE r.replay_id = s.issue_id AND a.merged <> '')
);

-- name: PickIssueRuns :exec
UPDATE runs SET picked_for = @picked_for WHERE issue_id = @issue_id;
