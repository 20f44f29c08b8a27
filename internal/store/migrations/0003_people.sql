-- +goose Up
-- +goose StatementBegin

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    email TEXT,
    role TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, email)
);

-- An operator's token has no company. Any other has a user or an agent.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    company_id TEXT REFERENCES companies (id) ON DELETE CASCADE,
    user_id TEXT REFERENCES users (id) ON DELETE CASCADE,
    agent_id TEXT REFERENCES agents (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL
);

CREATE TABLE interactions (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL,
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    idempotency_key TEXT,
    continuation_policy TEXT NOT NULL,
    payload TEXT NOT NULL,
    result TEXT,
    source_run_id TEXT,
    created_by_agent_id TEXT,
    created_by_user_id TEXT,
    resolved_by_user_id TEXT,
    -- True from the answer until the assignee has seen it.
    undelivered BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    resolved_at BIGINT NOT NULL,
    UNIQUE (issue_id, idempotency_key)
);
CREATE INDEX interactions_by_issue ON interactions (issue_id, id);
CREATE INDEX interactions_by_status ON interactions (company_id, status, id);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    summary TEXT NOT NULL,
    issue_id TEXT REFERENCES issues (id) ON DELETE SET NULL,
    run_id TEXT NOT NULL,
    requested_by_agent_id TEXT NOT NULL,
    hired_agent_id TEXT REFERENCES agents (id) ON DELETE CASCADE,
    decided_by_user_id TEXT,
    created_at BIGINT NOT NULL,
    decided_at BIGINT NOT NULL
);
CREATE INDEX approvals_by_company ON approvals (company_id, id);
CREATE INDEX approvals_by_issue ON approvals (issue_id);

-- An issue's words, made in Go so that both engines match alike. Each engine indexes them in its own way.
CREATE TABLE issue_terms (
    issue_id TEXT PRIMARY KEY REFERENCES issues (id) ON DELETE CASCADE,
    company_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    terms TEXT NOT NULL
);
-- +goose StatementEnd
