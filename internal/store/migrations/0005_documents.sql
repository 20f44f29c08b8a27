-- +goose Up
-- +goose StatementBegin

-- The agent and the project have no foreign key, so that a firing can say that one of them is gone.
CREATE TABLE routines (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    priority TEXT NOT NULL,
    assignee_agent_id TEXT,
    project_id TEXT,
    concurrency_policy TEXT NOT NULL,
    catch_up_policy TEXT NOT NULL,
    last_issue_id TEXT,
    created_by_user_id TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX routines_by_company ON routines (company_id, id);

CREATE TABLE routine_triggers (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL,
    routine_id TEXT NOT NULL REFERENCES routines (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    enabled BOOLEAN NOT NULL,
    cron_expression TEXT NOT NULL,
    timezone TEXT NOT NULL,
    sealed_secret BYTEA,
    -- The first time that has not been dealt with; 0 unless this is an enabled schedule of an active routine.
    next_run_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX routine_triggers_by_routine ON routine_triggers (routine_id, id);
CREATE INDEX routine_triggers_by_time ON routine_triggers (next_run_at);

-- A firing outlives its trigger and its issue.
CREATE TABLE routine_firings (
    id TEXT PRIMARY KEY,
    routine_id TEXT NOT NULL REFERENCES routines (id) ON DELETE CASCADE,
    trigger_id TEXT,
    source TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    issue_id TEXT,
    issue_identifier TEXT,
    -- The digest of a webhook's signature.
    delivery TEXT UNIQUE,
    scheduled_for BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX routine_firings_by_routine ON routine_firings (routine_id, id);

-- A document is an issue's, or a routine's description.
CREATE TABLE documents (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL,
    issue_id TEXT REFERENCES issues (id) ON DELETE CASCADE,
    routine_id TEXT UNIQUE REFERENCES routines (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    title TEXT NOT NULL,
    revision_id TEXT NOT NULL,
    revision_number BIGINT NOT NULL,
    size BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (issue_id, key)
);

CREATE TABLE document_revisions (
    id TEXT PRIMARY KEY,
    document_id TEXT NOT NULL REFERENCES documents (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    title TEXT NOT NULL,
    change_summary TEXT NOT NULL,
    size BIGINT NOT NULL,
    author_agent_id TEXT,
    author_user_id TEXT,
    run_id TEXT,
    created_at BIGINT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (document_id, number)
);

CREATE TABLE annotation_threads (
    id TEXT PRIMARY KEY,
    document_id TEXT NOT NULL REFERENCES documents (id) ON DELETE CASCADE,
    status TEXT NOT NULL,
    base_revision_id TEXT NOT NULL,
    base_revision_number BIGINT NOT NULL,
    author_agent_id TEXT,
    author_user_id TEXT,
    run_id TEXT,
    comment_count BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    resolved_at BIGINT NOT NULL,
    -- The quote, and where it is in the latest revision.
    anchor TEXT NOT NULL
);
CREATE INDEX annotation_threads_by_document ON annotation_threads (document_id, id);

CREATE TABLE annotation_comments (
    id TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL REFERENCES annotation_threads (id) ON DELETE CASCADE,
    author_agent_id TEXT,
    author_user_id TEXT,
    run_id TEXT,
    created_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX annotation_comments_by_thread ON annotation_comments (thread_id, id);
-- +goose StatementEnd
