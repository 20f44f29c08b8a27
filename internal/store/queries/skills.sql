-- name: SaveSkill :exec
INSERT INTO skills (id, company_id, key, origin, latest_version_id, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (id) DO UPDATE
SET key = excluded.key, origin = excluded.origin, latest_version_id = excluded.latest_version_id, updated_at = excluded.updated_at;

-- name: GetSkill :one
SELECT sqlc.embed(s), sqlc.embed(v) FROM skills s JOIN skill_versions v ON v.id = s.latest_version_id WHERE s.id = $1;

-- name: GetSkillByKey :one
SELECT sqlc.embed(s), sqlc.embed(v) FROM skills s JOIN skill_versions v ON v.id = s.latest_version_id
WHERE s.company_id = $1 AND s.key = $2;

-- name: ListSkills :many
SELECT sqlc.embed(s), sqlc.embed(v) FROM skills s JOIN skill_versions v ON v.id = s.latest_version_id
WHERE s.company_id = @company_id AND s.id > @after ORDER BY s.id LIMIT CAST(@max AS BIGINT);

-- name: DeleteSkill :exec
DELETE FROM skills WHERE id = $1;

-- name: InsertSkillVersion :exec
INSERT INTO skill_versions (id, skill_id, number, name, description, origin, content, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8);

-- name: GetSkillVersion :one
SELECT * FROM skill_versions WHERE skill_id = $1 AND id = $2;

-- name: GetSkillVersionByNumber :one
SELECT * FROM skill_versions WHERE skill_id = $1 AND number = $2;

-- name: ListSkillVersions :many
SELECT * FROM skill_versions WHERE skill_id = @skill_id AND number < @before ORDER BY number DESC LIMIT CAST(@max AS BIGINT);

-- name: ListAgentSkills :many
SELECT * FROM agent_skills WHERE agent_id = $1;

-- name: ListAssignedVersions :many
SELECT a.key, sqlc.embed(v) FROM agent_skills a
JOIN skills s ON s.company_id = @company_id AND s.key = a.key
JOIN skill_versions v ON v.id = COALESCE(a.version_id, s.latest_version_id) AND v.skill_id = s.id
WHERE a.agent_id = @agent_id;

-- name: ClearAgentSkills :exec
DELETE FROM agent_skills WHERE agent_id = $1;

-- name: InsertAgentSkill :exec
INSERT INTO agent_skills (agent_id, key, version_id) VALUES ($1, $2, $3);

-- name: CountSkillAssignments :one
SELECT count(*) FROM agent_skills s JOIN agents a ON a.id = s.agent_id WHERE a.company_id = $1 AND s.key = $2;

-- name: RenameAssignedSkill :exec
UPDATE agent_skills SET key = @new_key
WHERE agent_skills.key = @old_key AND agent_id IN (SELECT id FROM agents WHERE company_id = @company_id);
