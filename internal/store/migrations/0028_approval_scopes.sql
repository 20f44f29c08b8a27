-- +goose Up
-- +goose StatementBegin

-- An approval may also cover later calls: those with the same tool_digest, on its issue or on any.
ALTER TABLE approvals ADD COLUMN scope TEXT NOT NULL DEFAULT 'call';
ALTER TABLE approvals ADD COLUMN tool_digest TEXT NOT NULL DEFAULT '';
CREATE INDEX approvals_standing ON approvals (requested_by_agent_id, tool_digest) WHERE scope <> 'call';
-- +goose StatementEnd
