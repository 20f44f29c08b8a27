-- +goose Up
-- +goose StatementBegin

CREATE TABLE forges (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    name_key TEXT NOT NULL,
    kind TEXT NOT NULL,
    url TEXT NOT NULL,
    credential_policy TEXT NOT NULL,
    -- The agent that gets the tasks which people start on the forge, and since when it has had one.
    agent_id TEXT REFERENCES agents (id) ON DELETE SET NULL,
    agent_since BIGINT NOT NULL,
    label TEXT NOT NULL,
    mention TEXT NOT NULL,
    sealed_webhook_secret BYTEA,
    -- Counts the webhook's deliveries, each of which makes the next poll come early.
    deliveries BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, name_key),
    UNIQUE (company_id, url)
);

CREATE TABLE forge_credentials (
    forge_id TEXT NOT NULL REFERENCES forges (id) ON DELETE CASCADE,
    -- A user's or an agent's id, or empty for the forge's own credential.
    owner TEXT NOT NULL,
    login TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (forge_id, owner)
);

-- Ties an issue to a pull request or an issue on a forge.
CREATE TABLE forge_links (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    role TEXT NOT NULL,
    -- These three are empty until the place of a pull request is known.
    forge_id TEXT REFERENCES forges (id) ON DELETE SET NULL,
    repository TEXT NOT NULL DEFAULT '',
    number BIGINT NOT NULL DEFAULT 0,
    active BOOLEAN NOT NULL DEFAULT TRUE,
    -- The revision goes up with each change to the issue. The forge is up to date with the one in synced.
    synced BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0,
    retry_at BIGINT NOT NULL DEFAULT 0,
    -- JSON: what was sent and seen.
    state TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX forge_links_by_issue ON forge_links (issue_id, role);
CREATE INDEX forge_links_by_number ON forge_links (forge_id, number);
CREATE UNIQUE INDEX forge_links_active ON forge_links (issue_id, role) WHERE active;

-- How far a repository has been read for labels and mentions, by the forge's clock.
CREATE TABLE forge_cursors (
    forge_id TEXT NOT NULL REFERENCES forges (id) ON DELETE CASCADE,
    repository TEXT NOT NULL,
    read_until BIGINT NOT NULL,
    PRIMARY KEY (forge_id, repository)
);

-- The comments, reviews and labels that have been acted on. A key starts with its forge's URL, and so outlives the forge's row.
CREATE TABLE forge_events (
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    PRIMARY KEY (company_id, key)
);

-- The receipt of each write to a forge. One that was sent and has no result may or may not have happened.
CREATE TABLE forge_writes (
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    sent_at BIGINT NOT NULL,
    result TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (company_id, key)
);

-- The one server that polls.
CREATE TABLE forge_poller (
    id BIGINT PRIMARY KEY,
    server_id TEXT NOT NULL,
    lease_until BIGINT NOT NULL
);

-- A reviewer's comment on a place in an issue's change, with the agent's answer.
CREATE TABLE line_comments (
    id TEXT PRIMARY KEY,
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    author TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    path TEXT NOT NULL,
    line BIGINT NOT NULL,
    start_line BIGINT NOT NULL,
    old_side BOOLEAN NOT NULL,
    quote TEXT NOT NULL,
    body TEXT NOT NULL,
    answer TEXT NOT NULL DEFAULT '',
    -- For a comment from a forge: its link, its id and its thread's there, and whether the thread still waits for the answer.
    link_id TEXT NOT NULL,
    forge_id BIGINT NOT NULL,
    forge_thread_id BIGINT NOT NULL,
    url TEXT NOT NULL,
    reply_due BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (issue_id, number)
);

-- JSON: the issue's pull request, and the issue or pull request on a forge that it came from.
ALTER TABLE issues ADD COLUMN forge TEXT NOT NULL DEFAULT '';
-- Whether each of the project's issues gets a pull request.
ALTER TABLE projects ADD COLUMN pull_requests BOOLEAN NOT NULL DEFAULT FALSE;
-- +goose StatementEnd
