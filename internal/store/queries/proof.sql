-- name: GetSigningKey :one
SELECT sealed FROM signing_keys WHERE id = $1;

-- name: InsertSigningKey :exec
INSERT INTO signing_keys (id, sealed, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: InsertCheckpoint :exec
INSERT INTO checkpoints (company_id, seq, hash, created_at, envelope) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING;

-- name: GetCheckpoint :one
SELECT * FROM checkpoints WHERE company_id = $1 AND seq = $2;

-- name: ListCheckpoints :many
SELECT * FROM checkpoints WHERE company_id = @company_id AND seq < @before ORDER BY seq DESC LIMIT CAST(@max AS BIGINT);

-- name: ListCheckpointsAfter :many
SELECT * FROM checkpoints WHERE company_id = @company_id AND seq > @after ORDER BY seq LIMIT CAST(@max AS BIGINT);

-- name: ListCompanyInstructionBundles :many
SELECT r.id, r.number, r.bundle, a.name FROM instruction_revisions r JOIN agents a ON a.id = r.agent_id
WHERE a.company_id = @company_id AND r.id > @after ORDER BY r.id LIMIT CAST(@max AS BIGINT);

-- name: ListCompanySkillContents :many
SELECT v.id, v.number, v.content, s.key FROM skill_versions v JOIN skills s ON s.id = v.skill_id
WHERE s.company_id = @company_id AND v.id > @after ORDER BY v.id LIMIT CAST(@max AS BIGINT);

-- name: ListCompanyContexts :many
SELECT r.id, r.context_digest, c.context FROM runs r LEFT JOIN run_contexts c ON c.run_id = r.id
WHERE r.company_id = @company_id AND r.id > @after AND r.context_digest <> '' ORDER BY r.id LIMIT CAST(@max AS BIGINT);
