-- name: InsertInstructionRevision :one
INSERT INTO instruction_revisions (id, agent_id, number, status, entry_path, bundle, source, author_user_id, run_id, created_at)
VALUES (
    @id, @agent_id, (SELECT COALESCE(max(r.number), 0) + 1 FROM instruction_revisions r WHERE r.agent_id = @agent_id),
    @status, @entry_path, @bundle, @source, @author_user_id, @run_id, @created_at
)
RETURNING *;

-- name: GetCommittedInstructions :one
SELECT * FROM instruction_revisions WHERE agent_id = $1 AND status = 'committed' ORDER BY number DESC LIMIT 1;

-- name: GetInstructionRevision :one
SELECT * FROM instruction_revisions WHERE agent_id = @agent_id AND (id = @id OR number = @number);

-- name: GetRunInstructionRevision :one
SELECT * FROM instruction_revisions WHERE run_id = $1;

-- name: ListInstructionRevisions :many
SELECT * FROM instruction_revisions
WHERE agent_id = @agent_id AND number < @before AND number > @after
ORDER BY number DESC LIMIT CAST(@max AS BIGINT);
