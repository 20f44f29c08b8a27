-- +goose Up
-- +goose StatementBegin

-- Patterns, one on each line. Empty means the usual ones.
ALTER TABLE projects ADD COLUMN test_paths TEXT NOT NULL DEFAULT '';

-- The issue that this one is an attempt at, or the evaluation that it belongs to. Lists leave such issues out. The runs of these
-- trials have the same id as their replay_id.
ALTER TABLE issues ADD COLUMN trial_of TEXT NOT NULL DEFAULT '';
DROP INDEX issues_by_status;
CREATE INDEX issues_by_status ON issues (company_id, status, number, trial_of);

-- The issue whose work this attempt's run has become. That issue counts it among its own runs.
ALTER TABLE runs ADD COLUMN picked_for TEXT;
CREATE INDEX runs_by_pick ON runs (picked_for) WHERE picked_for IS NOT NULL;

CREATE TABLE attempt_sets (
    issue_id TEXT PRIMARY KEY REFERENCES issues (id) ON DELETE CASCADE,
    status TEXT NOT NULL,
    picked_issue_id TEXT NOT NULL
);
CREATE INDEX attempt_sets_open ON attempt_sets (status) WHERE status <> 'picked';

-- An evaluation has an issue with the same id, which gives it a name, an allowance and a place in its project.
CREATE TABLE evaluations (
    id TEXT PRIMARY KEY REFERENCES issues (id) ON DELETE CASCADE,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    project_id TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT NOT NULL,
    held_by_budget_id TEXT NOT NULL,
    terms TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- When a person last set it going. Faults count from then.
    started_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    -- The server that is checking its tasks, and the end of that server's lease.
    preparer TEXT NOT NULL,
    preparing_until BIGINT NOT NULL
);
CREATE INDEX evaluations_by_company ON evaluations (company_id, id);
CREATE INDEX evaluations_active ON evaluations (status) WHERE status IN ('preparing', 'running', 'held');

CREATE TABLE evaluation_tasks (
    evaluation_id TEXT NOT NULL REFERENCES evaluations (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    task TEXT NOT NULL,
    inputs TEXT NOT NULL,
    PRIMARY KEY (evaluation_id, number)
);

CREATE TABLE evaluation_trials (
    run_id TEXT PRIMARY KEY,
    evaluation_id TEXT NOT NULL REFERENCES evaluations (id) ON DELETE CASCADE,
    task_number BIGINT NOT NULL,
    round BIGINT NOT NULL,
    is_candidate BOOLEAN NOT NULL,
    -- A summary of the run, once it has ended.
    result TEXT NOT NULL
);
CREATE INDEX evaluation_trials_by_evaluation ON evaluation_trials (evaluation_id, run_id);
-- +goose StatementEnd
