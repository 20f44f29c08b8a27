-- name: SaveDocument :exec
INSERT INTO documents (id, company_id, issue_id, routine_id, key, title, revision_id, revision_number, size, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (id) DO UPDATE SET
    title = excluded.title, revision_id = excluded.revision_id, revision_number = excluded.revision_number,
    size = excluded.size, updated_at = excluded.updated_at;

-- name: GetIssueDocument :one
SELECT * FROM documents WHERE issue_id = CAST(@issue_id AS TEXT) AND key = @key;

-- name: GetRoutineDocument :one
SELECT * FROM documents WHERE routine_id = CAST(@routine_id AS TEXT);

-- name: ListDocuments :many
SELECT * FROM documents WHERE issue_id = CAST(@issue_id AS TEXT) AND id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeleteDocument :exec
DELETE FROM documents WHERE id = $1;

-- name: InsertDocumentRevision :exec
INSERT INTO document_revisions (id, document_id, number, title, change_summary, size, author_agent_id, author_user_id, run_id, created_at, body)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11);

-- name: GetDocumentRevision :one
SELECT * FROM document_revisions WHERE document_id = $1 AND id = $2;

-- name: GetDocumentRevisionByNumber :one
SELECT * FROM document_revisions WHERE document_id = $1 AND number = $2;

-- name: ListDocumentRevisions :many
SELECT id, document_id, number, title, change_summary, size, author_agent_id, author_user_id, run_id, created_at, '' AS body
FROM document_revisions WHERE document_id = @document_id AND number < @before ORDER BY number DESC LIMIT CAST(@max AS BIGINT);

-- name: SaveAnnotationThread :exec
INSERT INTO annotation_threads (
    id, document_id, status, base_revision_id, base_revision_number, author_agent_id, author_user_id, run_id,
    comment_count, created_at, updated_at, resolved_at, anchor
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
ON CONFLICT (id) DO UPDATE SET
    status = excluded.status, comment_count = excluded.comment_count, updated_at = excluded.updated_at,
    resolved_at = excluded.resolved_at, anchor = excluded.anchor;

-- name: GetAnnotationThread :one
SELECT * FROM annotation_threads WHERE document_id = $1 AND id = $2;

-- name: CountAnnotationThreads :one
SELECT count(*) FROM annotation_threads WHERE document_id = $1;

-- name: ListAnnotationThreads :many
SELECT * FROM annotation_threads
WHERE document_id = @document_id AND id > @after AND (CAST(@status AS TEXT) = '' OR status = @status)
ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: InsertAnnotationComment :exec
INSERT INTO annotation_comments (id, thread_id, author_agent_id, author_user_id, run_id, created_at, body)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: ListAnnotationComments :many
SELECT * FROM annotation_comments WHERE thread_id = $1 ORDER BY id;
