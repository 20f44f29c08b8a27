-- +goose Up
-- +goose StatementBegin

-- What a run was given as it started, beside its context.
CREATE TABLE run_briefs (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    brief TEXT NOT NULL
);

CREATE TABLE replays (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    terms TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX replays_by_run ON replays (run_id, id);

ALTER TABLE runs ADD COLUMN replay_id TEXT;
-- A control is a replay's run that goes without the variation.
ALTER TABLE runs ADD COLUMN replay_control BOOLEAN NOT NULL DEFAULT FALSE;
-- A contained run may change nothing but its own issue.
ALTER TABLE runs ADD COLUMN contained BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX runs_by_replay ON runs (replay_id, id) WHERE replay_id IS NOT NULL;
-- +goose StatementEnd
