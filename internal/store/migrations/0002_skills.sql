-- +goose Up
-- +goose StatementBegin

-- origin is JSON: where an update of the skill reads from.
CREATE TABLE skills (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    origin TEXT NOT NULL,
    latest_version_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, key)
);

-- A version never changes. origin is JSON for where it came from, and content for its bundles.
CREATE TABLE skill_versions (
    id TEXT PRIMARY KEY,
    skill_id TEXT NOT NULL REFERENCES skills (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    origin TEXT NOT NULL,
    content TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (skill_id, number)
);

-- An assignment names a key, so it outlives a skill that is deleted and imported again.
CREATE TABLE agent_skills (
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    version_id TEXT,
    PRIMARY KEY (agent_id, key)
);
-- +goose StatementEnd
