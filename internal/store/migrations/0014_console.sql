-- +goose Up
-- +goose StatementBegin

-- A sign-in link and a browser's session are tokens that expire.
ALTER TABLE tokens ADD COLUMN expires_at BIGINT NOT NULL DEFAULT 0;

-- The patch from where the branch started to where the run left it.
CREATE TABLE run_patches (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    truncated BOOLEAN NOT NULL,
    patch TEXT NOT NULL
);
-- +goose StatementEnd
