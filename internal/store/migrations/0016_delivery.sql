-- +goose Up
-- +goose StatementBegin

-- The branch that the work is meant for.
ALTER TABLE issues ADD COLUMN target_branch TEXT;
-- The issue's own commands. An empty one leaves it to the project.
ALTER TABLE issues ADD COLUMN check_command TEXT NOT NULL DEFAULT '';
ALTER TABLE issues ADD COLUMN setup_command TEXT NOT NULL DEFAULT '';
-- The branch's tip in the repository, and as JSON its check and its merge, if it has had them.
ALTER TABLE issues ADD COLUMN head_commit TEXT;
ALTER TABLE issues ADD COLUMN check_result TEXT NOT NULL DEFAULT '';
ALTER TABLE issues ADD COLUMN merged TEXT NOT NULL DEFAULT '';

-- The text of the agent's report.
ALTER TABLE runs ADD COLUMN summary TEXT NOT NULL DEFAULT '';

-- A request on its way to a runner, which may be linked to another server. It lasts until its caller has the reply.
CREATE TABLE runner_jobs (
    id TEXT PRIMARY KEY,
    host_id TEXT NOT NULL,
    -- The link that it was sent on, once it was.
    link_id TEXT NOT NULL DEFAULT '',
    created_at BIGINT NOT NULL,
    request TEXT NOT NULL,
    reply TEXT NOT NULL DEFAULT ''
);
-- +goose StatementEnd
