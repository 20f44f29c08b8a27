-- name: InsertPrice :execrows
INSERT INTO prices (id, model, input_micros, cached_input_micros, cache_write_micros, output_micros, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (model) DO NOTHING;

-- name: UpdatePrice :one
UPDATE prices SET
    input_micros = COALESCE(CAST(sqlc.narg(input) AS BIGINT), input_micros),
    cached_input_micros = COALESCE(CAST(sqlc.narg(cached_input) AS BIGINT), cached_input_micros),
    cache_write_micros = COALESCE(CAST(sqlc.narg(cache_write) AS BIGINT), cache_write_micros),
    output_micros = COALESCE(CAST(sqlc.narg(output) AS BIGINT), output_micros),
    updated_at = @now
WHERE id = @id RETURNING *;

-- name: GetPrice :one
SELECT * FROM prices WHERE id = $1;

-- name: GetModelPrice :one
SELECT * FROM prices WHERE model = $1;

-- name: ListPrices :many
SELECT * FROM prices WHERE id > @after ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: DeletePrice :one
DELETE FROM prices WHERE id = $1 RETURNING *;

-- name: SaveRunMeter :exec
INSERT INTO run_meters (run_id, project_id, meter) VALUES ($1, $2, $3)
ON CONFLICT (run_id) DO UPDATE SET meter = excluded.meter;

-- name: GetRunMeter :one
SELECT * FROM run_meters WHERE run_id = $1;

-- name: AddSpend :exec
INSERT INTO spend (
    company_id, day, agent_id, project_id, model, runs, input_tokens, cached_input_tokens, cache_write_tokens, output_tokens, unpriced_tokens, cost_micros
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
ON CONFLICT (company_id, day, agent_id, project_id, model) DO UPDATE SET
    runs = spend.runs + excluded.runs,
    input_tokens = spend.input_tokens + excluded.input_tokens,
    cached_input_tokens = spend.cached_input_tokens + excluded.cached_input_tokens,
    cache_write_tokens = spend.cache_write_tokens + excluded.cache_write_tokens,
    output_tokens = spend.output_tokens + excluded.output_tokens,
    unpriced_tokens = spend.unpriced_tokens + excluded.unpriced_tokens,
    cost_micros = spend.cost_micros + excluded.cost_micros;

-- name: SumSpend :many
SELECT CAST(CASE WHEN CAST(@by_day AS BOOLEAN) THEN s.day ELSE 0 END AS BIGINT) AS day,
       CAST(CASE WHEN CAST(@by_agent AS BOOLEAN) THEN s.agent_id ELSE '' END AS TEXT) AS agent_id,
       CAST(CASE WHEN CAST(@by_project AS BOOLEAN) THEN s.project_id ELSE '' END AS TEXT) AS project_id,
       CAST(CASE WHEN CAST(@by_model AS BOOLEAN) THEN s.model ELSE '' END AS TEXT) AS model,
       CAST(SUM(s.runs) AS BIGINT) AS runs,
       CAST(SUM(s.input_tokens) AS BIGINT) AS input_tokens,
       CAST(SUM(s.cached_input_tokens) AS BIGINT) AS cached_input_tokens,
       CAST(SUM(s.cache_write_tokens) AS BIGINT) AS cache_write_tokens,
       CAST(SUM(s.output_tokens) AS BIGINT) AS output_tokens,
       CAST(SUM(s.unpriced_tokens) AS BIGINT) AS unpriced_tokens,
       CAST(SUM(s.cost_micros) AS BIGINT) AS cost_micros
FROM spend s
WHERE s.company_id = @company_id AND s.day >= @since AND s.day < @until
  AND (CAST(@agent_id AS TEXT) = '' OR s.agent_id = @agent_id)
  AND (CAST(@project_id AS TEXT) = '' OR s.project_id = @project_id)
  AND (CAST(@reach AS TEXT) = '' OR CAST(@reach AS TEXT) LIKE '%[' || s.project_id || ']%')
GROUP BY 1, 2, 3, 4;

-- name: AddIssueSpend :exec
INSERT INTO issue_spend (
    company_id, day, agent_id, project_id, model, runs, input_tokens, cached_input_tokens, cache_write_tokens, output_tokens, unpriced_tokens, cost_micros,
    issue_id, issue_identifier
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
ON CONFLICT (company_id, day, issue_id, agent_id, project_id, model) DO UPDATE SET
    runs = issue_spend.runs + excluded.runs,
    input_tokens = issue_spend.input_tokens + excluded.input_tokens,
    cached_input_tokens = issue_spend.cached_input_tokens + excluded.cached_input_tokens,
    cache_write_tokens = issue_spend.cache_write_tokens + excluded.cache_write_tokens,
    output_tokens = issue_spend.output_tokens + excluded.output_tokens,
    unpriced_tokens = issue_spend.unpriced_tokens + excluded.unpriced_tokens,
    cost_micros = issue_spend.cost_micros + excluded.cost_micros;

-- name: AddToIssueTotals :exec
UPDATE issues SET tokens = tokens + @tokens, unpriced_tokens = unpriced_tokens + @unpriced_tokens, cost_micros = cost_micros + @cost_micros
WHERE id = @id;

-- name: SumIssueSpend :many
SELECT CAST(CASE WHEN CAST(@by_day AS BOOLEAN) THEN s.day ELSE 0 END AS BIGINT) AS day,
       CAST(CASE WHEN CAST(@by_agent AS BOOLEAN) THEN s.agent_id ELSE '' END AS TEXT) AS agent_id,
       CAST(CASE WHEN CAST(@by_project AS BOOLEAN) THEN s.project_id ELSE '' END AS TEXT) AS project_id,
       CAST(CASE WHEN CAST(@by_model AS BOOLEAN) THEN s.model ELSE '' END AS TEXT) AS model,
       CAST(SUM(s.runs) AS BIGINT) AS runs,
       CAST(SUM(s.input_tokens) AS BIGINT) AS input_tokens,
       CAST(SUM(s.cached_input_tokens) AS BIGINT) AS cached_input_tokens,
       CAST(SUM(s.cache_write_tokens) AS BIGINT) AS cache_write_tokens,
       CAST(SUM(s.output_tokens) AS BIGINT) AS output_tokens,
       CAST(SUM(s.unpriced_tokens) AS BIGINT) AS unpriced_tokens,
       CAST(SUM(s.cost_micros) AS BIGINT) AS cost_micros,
       s.issue_id, s.issue_identifier
FROM issue_spend s
WHERE s.company_id = @company_id AND s.day >= @since AND s.day < @until
  AND (CAST(@agent_id AS TEXT) = '' OR s.agent_id = @agent_id)
  AND (CAST(@project_id AS TEXT) = '' OR s.project_id = @project_id)
  AND (CAST(@reach AS TEXT) = '' OR CAST(@reach AS TEXT) LIKE '%[' || s.project_id || ']%')
GROUP BY 1, 2, 3, 4, s.issue_id, s.issue_identifier;
