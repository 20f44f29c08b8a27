-- +goose Up
-- +goose StatementBegin

-- The blob in which the comment's lines are counted. Empty for a comment from a forge.
ALTER TABLE line_comments ADD COLUMN blob_id TEXT NOT NULL DEFAULT '';
-- The issue's comment that took it to the agent. Empty for a comment from a forge.
ALTER TABLE line_comments ADD COLUMN comment_id TEXT NOT NULL DEFAULT '';

-- A line comment that its author has not sent yet.
CREATE TABLE draft_comments (
    id TEXT PRIMARY KEY,
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    blob_id TEXT NOT NULL,
    path TEXT NOT NULL,
    line BIGINT NOT NULL,
    start_line BIGINT NOT NULL,
    old_side BOOLEAN NOT NULL,
    quote TEXT NOT NULL,
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- Where the lines are in a commit, in the words of the agent's prompt.
    place_in_words TEXT NOT NULL
);
CREATE INDEX draft_comments_by_issue ON draft_comments (issue_id, user_id);

-- The version of a file that a person has ticked off. The path is a digest, since a path can be too long for an index.
CREATE TABLE viewed_files (
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    path_digest TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (issue_id, user_id, path_digest)
);

-- The commit on which a person last sent a review.
CREATE TABLE last_reviews (
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    PRIMARY KEY (issue_id, user_id)
);

-- An issue's newest merge, while it is under way or after its check has failed.
CREATE TABLE merge_attempts (
    issue_id TEXT PRIMARY KEY REFERENCES issues (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    head_commit TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    -- The server that waits for the merge keeps moving this, so a crash does not leave the merge under way for ever.
    running_until BIGINT NOT NULL,
    check_failed BOOLEAN NOT NULL,
    check_output TEXT NOT NULL,
    -- The target's tip with which the check has failed.
    target_commit TEXT NOT NULL
);

-- The conflicts that a runner last found between an issue's branch and its target. paths is a JSON list.
CREATE TABLE merge_conflicts (
    issue_id TEXT PRIMARY KEY REFERENCES issues (id) ON DELETE CASCADE,
    head_commit TEXT NOT NULL,
    target_commit TEXT NOT NULL,
    paths TEXT NOT NULL
);

-- The tip of a sub-issue that its parent's branch was last seen to contain.
CREATE TABLE gathered_work (
    issue_id TEXT PRIMARY KEY REFERENCES issues (id) ON DELETE CASCADE,
    head_commit TEXT NOT NULL
);

-- Work that is finished already enters the inbox, by the rule of IsReadyToMerge. Each notice takes its issue's id.
INSERT INTO notices (id, company_id, kind, subject_id, issue_id, title, detail, command, dismissed, created_at)
SELECT i.id, i.company_id, 'ready', i.id, i.id, i.identifier || ' is ready to merge: ' || i.title,
    COALESCE((
        SELECT SUBSTR(r.summary, 1, 2000) FROM runs r WHERE r.issue_id = i.id AND r.work_mode = 'standard' AND r.summary <> ''
        ORDER BY r.id DESC LIMIT 1
    ), ''),
    'belay issue merge ' || i.identifier, FALSE, i.updated_at
FROM issues i
WHERE i.status = 'done' AND i.head_commit IS NOT NULL AND i.merged = ''
  AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.issue_id = i.id AND r.replay_id IS NOT NULL)
  AND (i.forge <> '' OR NOT EXISTS (
      SELECT 1 FROM issues p
      WHERE p.id = i.parent_id AND p.project_id = i.project_id AND p.assignee_agent_id IS NOT NULL AND (
          p.status IN ('todo', 'in_progress', 'in_review', 'blocked')
          OR p.status = 'done' AND p.head_commit IS NOT NULL AND p.merged = ''
          AND (SELECT MAX(r.id) FROM runs r WHERE r.issue_id = p.id AND r.work_mode = 'standard')
            > (SELECT MAX(r.id) FROM runs r WHERE r.issue_id = i.id AND r.work_mode = 'standard')
      )
  ));
-- +goose StatementEnd
