-- +goose Up
-- +goose StatementBegin

-- A runtime is an interpreter as it was when the operator last accepted it.
CREATE TABLE connector_runtimes (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    supplied BOOLEAN NOT NULL,
    profile TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, name)
);

CREATE TABLE connector_keys (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    public_key TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (company_id, name)
);

CREATE TABLE connectors (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    generation BIGINT NOT NULL,
    -- What the operator added to the release: permissions and arguments.
    options TEXT NOT NULL,
    -- The release in use, and the one to roll back to, if any. A plain binary has no runtime id.
    current_release TEXT NOT NULL,
    runtime_id TEXT NOT NULL,
    previous_release TEXT NOT NULL,
    previous_runtime_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, name)
);
-- +goose StatementEnd
