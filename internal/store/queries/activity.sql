-- name: InsertActivity :exec
INSERT INTO activity (company_id, seq, actor_type, user_id, agent_id, run_id, action, entity_type, entity_id, details, created_at)
VALUES (
    @company_id, (SELECT COALESCE(max(a.seq), 0) + 1 FROM activity a WHERE a.company_id = @company_id),
    @actor_type, @user_id, @agent_id, @run_id, @action, @entity_type, @entity_id, @details, @created_at
);

-- name: ListActivity :many
SELECT * FROM activity
WHERE company_id = @company_id AND seq < @before
  AND (CAST(@action AS TEXT) = '' OR action = @action)
  AND (CAST(@entity_type AS TEXT) = '' OR entity_type = @entity_type)
  AND (CAST(@entity_id AS TEXT) = '' OR entity_id = @entity_id)
  AND (CAST(@agent_id AS TEXT) = '' OR agent_id = @agent_id)
  AND (CAST(@run_id AS TEXT) = '' OR run_id = @run_id)
ORDER BY seq DESC LIMIT CAST(@max AS BIGINT);
