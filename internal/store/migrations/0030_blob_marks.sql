-- +goose Up
-- +goose StatementBegin

-- Its one row names a blob, by which a server knows whether it has the blob store that the others use.
CREATE TABLE blob_marks (
    id BIGINT PRIMARY KEY,
    digest TEXT NOT NULL
);
-- +goose StatementEnd
