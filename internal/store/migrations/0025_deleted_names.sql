-- +goose Up
-- +goose StatementBegin

-- Finds the entry that keeps a deleted entity's name.
CREATE INDEX activity_deletions ON activity (company_id, entity_id) WHERE action = entity_type || '.deleted';
-- +goose StatementEnd
