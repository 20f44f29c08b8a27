-- +goose Up
-- +goose StatementBegin

-- When retention removed the run's events.
ALTER TABLE runs ADD COLUMN events_expired_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_with_events ON runs (ended_at) WHERE ended_at > 0 AND event_count > 0;
CREATE INDEX assets_captured ON assets (created_at) WHERE kind = 'capture';

-- Its one row lets a server know whether it has the master key that the others use.
CREATE TABLE master_key_marks (
    id BIGINT PRIMARY KEY,
    mark TEXT NOT NULL
);
-- +goose StatementEnd
