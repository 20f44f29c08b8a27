-- +goose Up
-- +goose StatementBegin

-- Whether the project's agents get the registry tokens of the runner's user.
ALTER TABLE projects ADD COLUMN share_registry_tokens BOOLEAN NOT NULL DEFAULT FALSE;
-- +goose StatementEnd
