-- name: ExtendActivity :execrows
INSERT INTO activity (company_id, seq, actor_type, user_id, agent_id, run_id, action, entity_type, entity_id, details, created_at, hash)
SELECT @company_id, @seq, @actor_type, @user_id, @agent_id, @run_id, @action, @entity_type, @entity_id, @details, @created_at, @hash
WHERE CAST(@previous AS TEXT) = COALESCE((SELECT a.hash FROM activity a WHERE a.company_id = @company_id ORDER BY a.seq DESC LIMIT 1), '')
ON CONFLICT DO NOTHING;

-- name: InsertActivity :exec
INSERT INTO activity (company_id, seq, actor_type, user_id, agent_id, run_id, action, entity_type, entity_id, details, created_at, hash)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: GetActivityHead :one
SELECT seq, hash FROM activity WHERE company_id = $1 ORDER BY seq DESC LIMIT 1;

-- name: ListActivityHeads :many
SELECT CAST(COALESCE((SELECT a.hash FROM activity a WHERE a.company_id = c.id ORDER BY a.seq DESC LIMIT 1), '') AS TEXT) AS hash
FROM companies c WHERE CAST(@company_id AS TEXT) IN ('', c.id) ORDER BY c.id;

-- name: ListActivityFrom :many
SELECT * FROM activity WHERE company_id = @company_id AND seq >= @first ORDER BY seq LIMIT CAST(@max AS BIGINT);

-- name: ListActivity :many
-- Within a reach, an entry must be by a run in that reach, or about an entity that is in it or that the company shares.
SELECT a.* FROM activity a
WHERE a.company_id = @company_id AND a.seq < @before
  AND (CAST(@action AS TEXT) = '' OR a.action = @action)
  AND (CAST(@entity_type AS TEXT) = '' OR a.entity_type = @entity_type)
  AND (CAST(@entity_id AS TEXT) = '' OR a.entity_id = @entity_id)
  AND (CAST(@agent_id AS TEXT) = '' OR a.agent_id = @agent_id)
  AND (CAST(@user_id AS TEXT) = '' OR a.user_id = @user_id)
  AND (CAST(@run_id AS TEXT) = '' OR a.run_id = @run_id)
  AND (CAST(@reach AS TEXT) = '' OR NOT EXISTS (
      SELECT 1 FROM run_projects p WHERE p.run_id IN (a.run_id, a.entity_id) AND NOT p.created AND CAST(@reach AS TEXT) NOT LIKE '%[' || p.project_id || ']%'
  ) AND CASE
      WHEN a.run_id IS NOT NULL OR a.entity_type = 'run' THEN TRUE
      WHEN a.entity_type = 'project' THEN CAST(@reach AS TEXT) LIKE '%[' || a.entity_id || ']%'
      WHEN a.entity_type = 'issue' THEN EXISTS (
          SELECT 1 FROM issues i WHERE i.id = a.entity_id AND CAST(@reach AS TEXT) LIKE '%[' || COALESCE(i.project_id, '') || ']%'
      )
      WHEN a.entity_type = 'routine' THEN EXISTS (
          SELECT 1 FROM routines r WHERE r.id = a.entity_id AND CAST(@reach AS TEXT) LIKE '%[' || COALESCE(r.project_id, '') || ']%'
      )
      WHEN a.entity_type = 'budget' THEN EXISTS (
          SELECT 1 FROM budgets b WHERE b.id = a.entity_id AND (b.project_id IS NULL OR CAST(@reach AS TEXT) LIKE '%[' || b.project_id || ']%')
      )
      ELSE a.entity_type IN (
          'agent', 'company', 'connection', 'connector', 'connector_key', 'connector_runtime', 'forge', 'runner', 'secret', 'skill',
          'token', 'user', 'webhook'
      )
  END)
ORDER BY a.seq DESC LIMIT CAST(@max AS BIGINT);

-- name: GetDeletionDetails :one
SELECT details FROM activity WHERE company_id = $1 AND entity_id = $2 AND action = entity_type || '.deleted' LIMIT 1;

-- name: GetEntityName :one
SELECT CAST(COALESCE(
    (SELECT i.identifier || ' ' || i.title FROM issues i WHERE i.id = $1),
    (SELECT r.issue_identifier FROM runs r WHERE r.id = $1),
    (SELECT u.name FROM users u WHERE u.id = $1),
    (SELECT a.name FROM agents a WHERE a.id = $1),
    (SELECT p.name FROM projects p WHERE p.id = $1),
    (SELECT o.title FROM routines o WHERE o.id = $1),
    (SELECT s.key FROM skills s WHERE s.id = $1),
    (SELECT c.name FROM connections c WHERE c.id = $1),
    (SELECT n.name FROM connectors n WHERE n.id = $1),
    (SELECT b.name FROM budgets b WHERE b.id = $1),
    (SELECT m.name FROM runners m WHERE m.id = $1),
    (SELECT w.name FROM webhooks w WHERE w.id = $1),
    (SELECT y.name FROM companies y WHERE y.id = $1),
    ''
) AS TEXT);
