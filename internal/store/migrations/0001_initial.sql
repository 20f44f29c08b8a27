-- +goose Up
-- +goose StatementBegin

-- Ids are UUIDv7 text, so their order is the order of creation.
-- Times are Unix milliseconds, and 0 means "not yet".

CREATE TABLE companies (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    issue_prefix TEXT NOT NULL UNIQUE,
    issue_count BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    name_key TEXT NOT NULL,
    role TEXT NOT NULL,
    title TEXT NOT NULL,
    reports_to TEXT REFERENCES agents (id) ON DELETE SET NULL,
    status TEXT NOT NULL,
    api_tools BOOLEAN NOT NULL,
    wake_on_demand BOOLEAN NOT NULL,
    settings TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, name_key)
);

CREATE TABLE instruction_revisions (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    -- A conflict is an agent's edit that is kept but not in force.
    status TEXT NOT NULL,
    entry_path TEXT NOT NULL,
    bundle TEXT NOT NULL,
    -- The host folder that is read again at each admission, if any.
    source TEXT,
    author_user_id TEXT,
    run_id TEXT UNIQUE,
    created_at BIGINT NOT NULL,
    UNIQUE (agent_id, number)
);

CREATE TABLE secrets (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    sealed BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (company_id, key)
);

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    repository TEXT NOT NULL,
    base_branch TEXT NOT NULL,
    setup_command TEXT NOT NULL,
    check_command TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    description TEXT NOT NULL
);
CREATE INDEX projects_by_company ON projects (company_id, id);

CREATE TABLE issues (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    identifier TEXT NOT NULL UNIQUE,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    priority TEXT NOT NULL,
    work_mode TEXT NOT NULL,
    project_id TEXT REFERENCES projects (id) ON DELETE SET NULL,
    parent_id TEXT REFERENCES issues (id) ON DELETE SET NULL,
    assignee_agent_id TEXT REFERENCES agents (id) ON DELETE SET NULL,
    assignee_user_id TEXT,
    responsible_user_id TEXT,
    billing_code TEXT,
    base_ref TEXT,
    branch TEXT,
    branch_base TEXT,
    created_by_agent_id TEXT,
    created_by_user_id TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    description TEXT NOT NULL,
    UNIQUE (company_id, number)
);
CREATE INDEX issues_by_status ON issues (company_id, status, number);
CREATE INDEX issues_by_project ON issues (project_id, number);
CREATE INDEX issues_by_parent ON issues (parent_id, number);
CREATE INDEX issues_by_agent ON issues (assignee_agent_id, number);
CREATE INDEX issues_by_user ON issues (assignee_user_id, number);
CREATE INDEX issues_by_priority ON issues (company_id, priority, number);

CREATE TABLE issue_blockers (
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    blocker_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    PRIMARY KEY (issue_id, blocker_id)
);
CREATE INDEX issue_blockers_by_blocker ON issue_blockers (blocker_id);

CREATE TABLE comments (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL,
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    author_agent_id TEXT,
    author_user_id TEXT,
    run_id TEXT,
    -- True for a person's comment until the assignee has seen it.
    undelivered BOOLEAN NOT NULL,
    delivered_run_id TEXT,
    created_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX comments_by_issue ON comments (issue_id, id);
CREATE INDEX comments_by_delivery ON comments (delivered_run_id) WHERE delivered_run_id IS NOT NULL;
CREATE INDEX comments_undelivered ON comments (issue_id, id) WHERE undelivered;

CREATE TABLE wakes (
    issue_id TEXT NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    company_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    responsible_user_id TEXT,
    -- How many runs have led to this wake since a person or a routine last had a part.
    chain BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (issue_id, agent_id)
);
CREATE INDEX wakes_by_agent ON wakes (agent_id);

-- A run is a record of spend and of what was done, so it outlives its issue and its agent.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    issue_id TEXT NOT NULL,
    issue_identifier TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    role TEXT NOT NULL,
    work_mode TEXT NOT NULL,
    status TEXT NOT NULL,
    wake_reason TEXT NOT NULL,
    reason TEXT NOT NULL DEFAULT '',
    responsible_user_id TEXT,
    not_before BIGINT NOT NULL DEFAULT 0,
    -- The run that this one continues with the same context, and the tries used up so far.
    previous_run_id TEXT,
    tries TEXT NOT NULL DEFAULT '{}',
    chain BIGINT NOT NULL,
    context_digest TEXT NOT NULL,
    tool_names TEXT NOT NULL,

    runner_id TEXT NOT NULL DEFAULT '',
    fence BIGINT NOT NULL DEFAULT 0,
    lease_expires_at BIGINT NOT NULL DEFAULT 0,
    token_hash TEXT UNIQUE,
    stop_reason TEXT NOT NULL DEFAULT '',

    report TEXT NOT NULL DEFAULT '',
    -- The agent or user that the issue goes to when the run succeeds.
    handoff TEXT NOT NULL DEFAULT '',
    receipt_count BIGINT NOT NULL DEFAULT 0,
    event_count BIGINT NOT NULL DEFAULT 0,
    -- What the runner reported: usage, commits, delivery, sandbox, timings.
    facts TEXT NOT NULL DEFAULT '{}',
    created_at BIGINT NOT NULL,
    started_at BIGINT NOT NULL DEFAULT 0,
    ended_at BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX runs_one_live_per_issue ON runs (issue_id) WHERE status IN ('queued', 'running');
CREATE INDEX runs_by_company ON runs (company_id, id);
CREATE INDEX runs_by_issue ON runs (issue_id, id);
CREATE INDEX runs_by_status ON runs (status, id);

CREATE TABLE run_contexts (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    context TEXT NOT NULL
);

CREATE TABLE run_events (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    call_id TEXT NOT NULL,
    failed BOOLEAN NOT NULL,
    data TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    text BYTEA,
    PRIMARY KEY (run_id, seq)
);

CREATE TABLE receipts (
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    id TEXT NOT NULL,
    company_id TEXT NOT NULL,
    run_id TEXT REFERENCES runs (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    operation TEXT NOT NULL,
    digest TEXT NOT NULL,
    status BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    response BYTEA NOT NULL,
    PRIMARY KEY (scope, key)
);
CREATE INDEX receipts_by_run ON receipts (run_id, id);

CREATE TABLE activity (
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    actor_type TEXT NOT NULL,
    user_id TEXT,
    agent_id TEXT,
    run_id TEXT,
    action TEXT NOT NULL,
    entity_type TEXT NOT NULL,
    entity_id TEXT NOT NULL,
    details TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- Covers the other columns and the hash of the entry before.
    hash TEXT NOT NULL,
    PRIMARY KEY (company_id, seq)
);
-- +goose StatementEnd
