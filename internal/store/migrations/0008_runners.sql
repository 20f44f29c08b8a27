-- +goose Up
-- +goose StatementBegin

-- A runner is a token that machines of one company dial in with.
CREATE TABLE runners (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX runners_by_company ON runners (company_id, id);

-- A host is one machine's runner. Its id is what runs.runner_id holds. A server's own has no runner_id.
CREATE TABLE runner_hosts (
    id TEXT PRIMARY KEY,
    runner_id TEXT REFERENCES runners (id) ON DELETE CASCADE,
    -- Only the newest link of a host may claim runs.
    link_id TEXT NOT NULL,
    -- The process that holds the id, and when it first said hello.
    instance TEXT NOT NULL,
    instance_since BIGINT NOT NULL,
    description TEXT NOT NULL,
    draining BOOLEAN NOT NULL,
    seen_at BIGINT NOT NULL,
    online_until BIGINT NOT NULL
);
CREATE INDEX runner_hosts_by_runner ON runner_hosts (runner_id, id);
-- +goose StatementEnd
