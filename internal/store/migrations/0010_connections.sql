-- +goose Up
-- +goose StatementBegin

CREATE TABLE connections (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    name_key TEXT NOT NULL,
    connector_id TEXT,
    -- JSON: everything that a person sets, but the name.
    config TEXT NOT NULL,
    -- Grows whenever the way to reach it changes.
    generation BIGINT NOT NULL,
    sealed_inbound_key BYTEA,
    health TEXT NOT NULL,
    health_reason TEXT NOT NULL,
    checked_at BIGINT NOT NULL,
    failed_checks BIGINT NOT NULL,
    -- False until the first listing, whose tools need nobody's acceptance.
    listed BOOLEAN NOT NULL,
    warnings TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, name_key)
);

-- A tool is quarantined while what its service last described is not what was accepted.
CREATE TABLE connection_tools (
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    company_id TEXT NOT NULL,
    exposed_name TEXT NOT NULL,
    present BOOLEAN NOT NULL,
    seen_digest TEXT NOT NULL,
    accepted_digest TEXT NOT NULL,
    -- The accepted risk, and the digest of the accepted definition as a run pins it.
    risk TEXT NOT NULL,
    pin_digest TEXT NOT NULL,
    seen TEXT NOT NULL,
    accepted TEXT NOT NULL,
    PRIMARY KEY (connection_id, name),
    UNIQUE (company_id, exposed_name)
);

CREATE TABLE tool_grants (
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    effect TEXT NOT NULL,
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    tool TEXT NOT NULL,
    risk TEXT NOT NULL,
    PRIMARY KEY (agent_id, position)
);
CREATE INDEX tool_grants_by_connection ON tool_grants (connection_id);

-- The owner is a user's id, an agent's, or empty for a shared credential.
CREATE TABLE connection_credentials (
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (connection_id, owner)
);

CREATE TABLE connection_sign_ins (
    state_hash TEXT PRIMARY KEY,
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    sealed BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE connection_opt_ins (
    connection_id TEXT NOT NULL REFERENCES connections (id) ON DELETE CASCADE,
    user_id TEXT NOT NULL,
    PRIMARY KEY (connection_id, user_id)
);

ALTER TABLE issues ADD COLUMN origin_connection_id TEXT;

-- What an approval of a tool call covers. It is used once the agent has had its answer.
ALTER TABLE approvals ADD COLUMN call_digest TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN tool_call TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN used BOOLEAN NOT NULL DEFAULT FALSE;
-- +goose StatementEnd
