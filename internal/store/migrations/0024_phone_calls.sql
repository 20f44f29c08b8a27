-- +goose Up
-- +goose StatementBegin

-- The person's number, encrypted. Only an opt-in to a voice connection has one.
ALTER TABLE connection_opt_ins ADD COLUMN sealed_phone BYTEA;

-- A call outlives its connection and its issue, so that deleting those neither repeats it nor resets the daily cap.
CREATE TABLE phone_calls (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    connection_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    issue_id TEXT NOT NULL,
    -- The interaction or the approval that the call is about.
    subject_id TEXT NOT NULL UNIQUE,
    -- The service's id for the call. It is empty while the outcome is unknown.
    sid TEXT NOT NULL,
    -- Above zero if a rate limit refused the call, which may then be tried again from that time.
    retry_at BIGINT NOT NULL,
    -- The number of callbacks so far, and as JSON what they have collected.
    step BIGINT NOT NULL,
    progress TEXT NOT NULL,
    -- No callback is taken after this time. It is zero for a call that only announces.
    expires_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX phone_calls_by_user ON phone_calls (company_id, user_id, created_at);
CREATE INDEX phone_calls_by_expiry ON phone_calls (expires_at);
-- +goose StatementEnd
