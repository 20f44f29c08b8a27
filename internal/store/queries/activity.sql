-- name: ExtendActivity :execrows
INSERT INTO activity (company_id, seq, actor_type, user_id, agent_id, run_id, action, entity_type, entity_id, details, created_at, hash)
SELECT @company_id, @seq, @actor_type, @user_id, @agent_id, @run_id, @action, @entity_type, @entity_id, @details, @created_at, @hash
WHERE CAST(@previous AS TEXT) = COALESCE((SELECT a.hash FROM activity a WHERE a.company_id = @company_id ORDER BY a.seq DESC LIMIT 1), '')
ON CONFLICT DO NOTHING;

-- name: GetActivityHead :one
SELECT seq, hash FROM activity WHERE company_id = $1 ORDER BY seq DESC LIMIT 1;

-- name: ListActivityFrom :many
SELECT * FROM activity WHERE company_id = @company_id AND seq >= @first ORDER BY seq LIMIT CAST(@max AS BIGINT);

-- name: ListActivity :many
SELECT * FROM activity
WHERE company_id = @company_id AND seq < @before
  AND (CAST(@action AS TEXT) = '' OR action = @action)
  AND (CAST(@entity_type AS TEXT) = '' OR entity_type = @entity_type)
  AND (CAST(@entity_id AS TEXT) = '' OR entity_id = @entity_id)
  AND (CAST(@agent_id AS TEXT) = '' OR agent_id = @agent_id)
  AND (CAST(@run_id AS TEXT) = '' OR run_id = @run_id)
ORDER BY seq DESC LIMIT CAST(@max AS BIGINT);
