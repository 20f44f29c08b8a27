-- +goose Up
-- +goose StatementBegin
-- One row: the Ed25519 seed that all servers of this database sign with, sealed by the master key.
CREATE TABLE signing_keys (
    id TEXT PRIMARY KEY,
    sealed BYTEA NOT NULL,
    created_at BIGINT NOT NULL
);

-- envelope is JSON: the other columns, signed.
CREATE TABLE checkpoints (
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    hash TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    envelope TEXT NOT NULL,
    PRIMARY KEY (company_id, seq)
);
-- +goose StatementEnd
