-- name: IsReadyToMerge :one
-- A replay's trial is not meant to be merged. A sub-issue's work is left to its parent's agent, unless it has a pull request of its
-- own, or the parent has finished with no change or without having seen that work, or is merged and not known to have had it.
SELECT EXISTS (
    SELECT 1 FROM issues i
    WHERE i.id = $1 AND i.status = 'done' AND i.head_commit IS NOT NULL AND i.merged = ''
      AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.issue_id = i.id AND r.replay_id IS NOT NULL)
      AND (i.forge <> '' OR NOT EXISTS (
          SELECT 1 FROM issues p
          WHERE p.id = i.parent_id AND p.project_id = i.project_id AND p.assignee_agent_id IS NOT NULL AND (
              p.status IN ('todo', 'in_progress', 'in_review', 'blocked')
              OR p.status = 'done' AND p.merged <> ''
              AND EXISTS (SELECT 1 FROM gathered_work g WHERE g.issue_id = i.id AND g.head_commit = i.head_commit)
              OR p.status = 'done' AND p.head_commit IS NOT NULL AND p.merged = ''
              AND (SELECT MAX(r.id) FROM runs r WHERE r.issue_id = p.id AND r.work_mode = 'standard')
                > (SELECT MAX(r.id) FROM runs r WHERE r.issue_id = i.id AND r.work_mode = 'standard')
          )
      ))
);

-- name: ListUnmergedChildren :many
SELECT * FROM issues WHERE parent_id = $1 AND status = 'done' AND head_commit IS NOT NULL AND merged = '' ORDER BY number;

-- name: GetWorkSummary :one
SELECT CAST(COALESCE((
    SELECT summary FROM runs WHERE (issue_id = $1 OR picked_for = $1) AND work_mode = 'standard' AND summary <> ''
    ORDER BY id DESC LIMIT 1
), '') AS TEXT);

-- name: ListLineComments :many
SELECT * FROM line_comments WHERE issue_id = $1 ORDER BY number;

-- name: HasLineComments :one
SELECT CAST(
    EXISTS (SELECT 1 FROM line_comments c WHERE c.issue_id = $1) OR EXISTS (SELECT 1 FROM draft_comments d WHERE d.issue_id = $1)
AS BOOLEAN);

-- name: SaveDraftComment :exec
INSERT INTO draft_comments (
    id, issue_id, user_id, commit_id, blob_id, path, line, start_line, old_side, quote, body, created_at, place_in_words
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT (id) DO UPDATE SET body = excluded.body;

-- name: GetDraftComment :one
SELECT * FROM draft_comments WHERE issue_id = $1 AND user_id = $2 AND id = $3;

-- name: ListDraftComments :many
SELECT * FROM draft_comments WHERE issue_id = $1 AND user_id = $2 ORDER BY id;

-- name: DeleteDraftComment :exec
DELETE FROM draft_comments WHERE id = $1;

-- name: ListViewedFiles :many
SELECT path_digest, version FROM viewed_files WHERE issue_id = $1 AND user_id = $2;

-- name: SaveViewedFile :exec
INSERT INTO viewed_files (issue_id, user_id, path_digest, version) VALUES ($1, $2, $3, $4)
ON CONFLICT (issue_id, user_id, path_digest) DO UPDATE SET version = excluded.version;

-- name: DeleteViewedFile :exec
DELETE FROM viewed_files WHERE issue_id = $1 AND user_id = $2 AND path_digest = $3;

-- name: GetLastReviewedCommit :one
SELECT CAST(COALESCE((SELECT commit_id FROM last_reviews WHERE issue_id = $1 AND user_id = $2), '') AS TEXT);

-- name: SaveLastReview :exec
INSERT INTO last_reviews (issue_id, user_id, commit_id) VALUES ($1, $2, $3)
ON CONFLICT (issue_id, user_id) DO UPDATE SET commit_id = excluded.commit_id;

-- name: GetMergeAttempt :one
SELECT * FROM merge_attempts WHERE issue_id = $1;

-- name: SaveMergeAttempt :exec
INSERT INTO merge_attempts (issue_id, id, head_commit, started_at, running_until, check_failed, check_output, target_commit)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (issue_id) DO UPDATE SET
    id = excluded.id, head_commit = excluded.head_commit, started_at = excluded.started_at, running_until = excluded.running_until,
    check_failed = excluded.check_failed, check_output = excluded.check_output, target_commit = excluded.target_commit;

-- name: RenewMergeAttempt :exec
UPDATE merge_attempts SET running_until = $3 WHERE issue_id = $1 AND id = $2 AND NOT check_failed;

-- name: DeleteMergeAttempt :exec
DELETE FROM merge_attempts WHERE issue_id = $1 AND id = $2;

-- name: GetMergeConflicts :one
SELECT * FROM merge_conflicts WHERE issue_id = $1;

-- name: SaveMergeConflicts :exec
INSERT INTO merge_conflicts (issue_id, head_commit, target_commit, paths) VALUES ($1, $2, $3, $4)
ON CONFLICT (issue_id) DO UPDATE SET head_commit = excluded.head_commit, target_commit = excluded.target_commit, paths = excluded.paths;

-- name: DeleteMergeConflicts :exec
DELETE FROM merge_conflicts WHERE issue_id = $1;

-- name: SaveGatheredWork :exec
INSERT INTO gathered_work (issue_id, head_commit) VALUES ($1, $2) ON CONFLICT (issue_id) DO UPDATE SET head_commit = excluded.head_commit;

-- name: DeleteGatheredWork :exec
DELETE FROM gathered_work WHERE issue_id = $1;

-- name: HasReviewNotice :one
SELECT EXISTS (SELECT 1 FROM notices WHERE subject_id = $1 AND kind = 'review');
