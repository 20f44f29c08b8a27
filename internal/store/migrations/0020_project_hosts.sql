-- +goose Up
-- +goose StatementBegin

-- The hosts that the project's runs may reach, separated by spaces.
ALTER TABLE projects ADD COLUMN hosts TEXT NOT NULL DEFAULT '';
-- +goose StatementEnd
