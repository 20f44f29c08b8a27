-- +goose Up
-- +goose StatementBegin

CREATE TABLE assets (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    content_type TEXT NOT NULL,
    byte_size BIGINT NOT NULL,
    sha256 TEXT NOT NULL,
    -- An attachment is an asset that belongs to an issue, and goes with it.
    issue_id TEXT REFERENCES issues (id) ON DELETE CASCADE,
    attachment_id TEXT UNIQUE,
    title TEXT NOT NULL,
    created_by_agent_id TEXT,
    created_by_user_id TEXT,
    run_id TEXT,
    created_at BIGINT NOT NULL
);
CREATE INDEX assets_by_company ON assets (company_id, id);
CREATE INDEX assets_by_issue ON assets (issue_id, attachment_id);
CREATE INDEX assets_by_kind ON assets (company_id, kind, byte_size);
CREATE INDEX assets_by_run ON assets (run_id, sha256);

-- A slot is made before its blob and outlives its asset and its company, so no blob is ever unaccounted for.
CREATE TABLE asset_slots (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL,
    asset_id TEXT REFERENCES assets (id) ON DELETE SET NULL,
    -- What a capture under way holds of its company's quota.
    reserved BIGINT NOT NULL,
    -- When the writer is presumed dead. 0 once the slot can no longer be filled.
    expires_at BIGINT NOT NULL
);
CREATE INDEX asset_slots_by_asset ON asset_slots (asset_id, expires_at);
CREATE INDEX asset_slots_reserved ON asset_slots (company_id) WHERE reserved > 0;

CREATE TABLE capture_charges (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    bytes BIGINT NOT NULL
);

-- True once the response has been replaced by the outcome of capturing it.
ALTER TABLE receipts ADD COLUMN captured BOOLEAN NOT NULL DEFAULT FALSE;
-- +goose StatementEnd
