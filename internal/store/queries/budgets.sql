-- name: SaveBudget :exec
INSERT INTO budgets (
    id, company_id, name, agent_id, project_id, period, limit_tokens, limit_runs, limit_cost_micros,
    status, period_start, period_end, spent, created_at, updated_at
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
ON CONFLICT (id) DO UPDATE SET
    name = excluded.name, period = excluded.period, limit_tokens = excluded.limit_tokens, limit_runs = excluded.limit_runs,
    limit_cost_micros = excluded.limit_cost_micros, status = excluded.status, period_start = excluded.period_start,
    period_end = excluded.period_end, spent = excluded.spent, updated_at = excluded.updated_at;

-- name: GetBudget :one
SELECT * FROM budgets WHERE id = $1;

-- name: ListBudgets :many
SELECT * FROM budgets WHERE company_id = @company_id AND id > @after
  AND (CAST(@reach AS TEXT) = '' OR project_id IS NULL OR CAST(@reach AS TEXT) LIKE '%[' || project_id || ']%')
ORDER BY id LIMIT CAST(@max AS BIGINT);

-- name: ListCoveringBudgets :many
SELECT * FROM budgets
WHERE company_id = @company_id
  AND (agent_id IS NULL OR agent_id = CAST(@agent_id AS TEXT))
  AND (project_id IS NULL OR project_id = CAST(@project_id AS TEXT))
ORDER BY id;

-- name: ListTurnedBudgetIDs :many
SELECT id FROM budgets WHERE period_end > 0 AND period_end <= $1;

-- name: DeleteBudget :exec
DELETE FROM budgets WHERE id = $1;

-- name: HoldWake :exec
UPDATE wakes SET held_by = $3 WHERE issue_id = $1 AND agent_id = $2;

-- name: SetWakePendingRetry :exec
UPDATE wakes SET sequel = $3 WHERE issue_id = $1 AND agent_id = $2;

-- name: ReleaseBudgetWakes :exec
UPDATE wakes SET held_by = NULL WHERE held_by = $1;

-- name: ReleaseIssueWakes :execrows
UPDATE wakes SET held_by = NULL, held_by_allowance = FALSE WHERE issue_id = $1 AND (held_by IS NOT NULL OR held_by_allowance);

-- name: ProjectHasBudget :one
SELECT EXISTS (SELECT 1 FROM budgets WHERE project_id = $1);
