-- +goose Up
-- +goose StatementBegin

-- Money is in millionths of a US dollar. A price is for a million tokens, and holds in every company.
CREATE TABLE prices (
    id TEXT PRIMARY KEY,
    model TEXT NOT NULL UNIQUE,
    input_micros BIGINT NOT NULL,
    cached_input_micros BIGINT NOT NULL,
    cache_write_micros BIGINT NOT NULL,
    output_micros BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

-- What each UTC day cost. The agent and the project have no foreign key, so spend outlives them.
CREATE TABLE spend (
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    day BIGINT NOT NULL,
    agent_id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    model TEXT NOT NULL,
    runs BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_input_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    unpriced_tokens BIGINT NOT NULL,
    cost_micros BIGINT NOT NULL,
    PRIMARY KEY (company_id, day, agent_id, project_id, model)
);

-- meter is JSON: what the run has been charged so far.
CREATE TABLE run_meters (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    project_id TEXT NOT NULL,
    meter TEXT NOT NULL
);

CREATE TABLE budgets (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    agent_id TEXT REFERENCES agents (id) ON DELETE CASCADE,
    project_id TEXT REFERENCES projects (id) ON DELETE CASCADE,
    period TEXT NOT NULL,
    limit_tokens BIGINT,
    limit_runs BIGINT,
    limit_cost_micros BIGINT,
    status TEXT NOT NULL,
    -- Both are 0 for a total.
    period_start BIGINT NOT NULL,
    period_end BIGINT NOT NULL,
    -- JSON: the period's running sum of spend, so that no check reads history.
    spent TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX budgets_by_company ON budgets (company_id, id);
CREATE INDEX budgets_by_end ON budgets (period_end);

-- Admission passes over a wake until the budget that holds it lets go.
ALTER TABLE wakes ADD COLUMN held_by TEXT REFERENCES budgets (id) ON DELETE SET NULL;
-- JSON: the run that the wake goes on from, if any.
ALTER TABLE wakes ADD COLUMN sequel TEXT;
CREATE INDEX wakes_by_hold ON wakes (held_by, created_at);

-- A notice is deleted when it is dealt with. A dismissed one stays until then, so that it is told once.
CREATE TABLE notices (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    subject_id TEXT NOT NULL,
    issue_id TEXT REFERENCES issues (id) ON DELETE CASCADE,
    approval_id TEXT REFERENCES approvals (id) ON DELETE CASCADE,
    budget_id TEXT REFERENCES budgets (id) ON DELETE CASCADE,
    title TEXT NOT NULL,
    detail TEXT NOT NULL,
    command TEXT NOT NULL,
    dismissed BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (subject_id, kind)
);
CREATE INDEX notices_by_company ON notices (company_id, id);
CREATE INDEX notices_by_issue ON notices (issue_id);

CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    format TEXT NOT NULL,
    -- Separated by spaces; empty for all.
    kinds TEXT NOT NULL,
    enabled BOOLEAN NOT NULL,
    sealed_secret BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX webhooks_by_company ON webhooks (company_id, id);

CREATE TABLE webhook_deliveries (
    id TEXT PRIMARY KEY,
    webhook_id TEXT NOT NULL REFERENCES webhooks (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    -- JSON, since the notice may be gone before it is delivered.
    notice TEXT NOT NULL,
    status TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    response_status BIGINT NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    created_at BIGINT NOT NULL,
    attempted_at BIGINT NOT NULL DEFAULT 0,
    next_attempt_at BIGINT NOT NULL
);
CREATE INDEX webhook_deliveries_by_webhook ON webhook_deliveries (webhook_id, id);
CREATE INDEX webhook_deliveries_by_status ON webhook_deliveries (status, attempts);
-- +goose StatementEnd
