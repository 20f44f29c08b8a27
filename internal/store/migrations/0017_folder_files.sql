-- +goose Up
-- +goose StatementBegin

-- An issue with no repository works in a plain folder, whose files are stored as its attachments.
ALTER TABLE assets ADD COLUMN folder_path TEXT NOT NULL DEFAULT '';
ALTER TABLE assets ADD COLUMN executable BOOLEAN NOT NULL DEFAULT FALSE;
CREATE UNIQUE INDEX assets_by_folder_path ON assets (issue_id, folder_path) WHERE folder_path <> '';

CREATE TABLE issue_folders (
    issue_id TEXT PRIMARY KEY REFERENCES issues (id) ON DELETE CASCADE,
    -- The run that last saved the folder, or began to.
    run_id TEXT NOT NULL,
    -- False if that run left files out, or did not finish saving.
    complete BOOLEAN NOT NULL
);
-- +goose StatementEnd
