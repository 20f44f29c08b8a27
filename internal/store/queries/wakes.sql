-- name: UpsertWake :exec
-- When two wakes merge, the issue's own allowance pays if either names it, and otherwise that of the newer wake.
INSERT INTO wakes (issue_id, agent_id, company_id, reason, responsible_user_id, chain, created_at, allowance_id)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (issue_id, agent_id) DO UPDATE SET
    reason = CASE WHEN excluded.reason IN ('comment', 'answer') OR wakes.reason = 'mention' THEN wakes.reason ELSE excluded.reason END,
    chain = CASE WHEN excluded.chain < wakes.chain THEN excluded.chain ELSE wakes.chain END,
    responsible_user_id = COALESCE(excluded.responsible_user_id, wakes.responsible_user_id),
    allowance_id = CASE WHEN wakes.allowance_id = (SELECT i.allowance_id FROM issues i WHERE i.id = wakes.issue_id)
        THEN wakes.allowance_id ELSE excluded.allowance_id END,
    held_by = NULL, held_by_allowance = FALSE;

-- name: ListReadyWakes :many
SELECT w.* FROM wakes w JOIN agents a ON a.id = w.agent_id
WHERE a.status = 'active' AND w.held_by IS NULL AND NOT w.held_by_allowance
  AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.issue_id = w.issue_id AND r.status IN ('queued', 'running'))
ORDER BY w.created_at, w.issue_id LIMIT CAST(@max AS BIGINT);

-- name: GetWake :one
SELECT * FROM wakes WHERE issue_id = $1 AND agent_id = $2;

-- name: DeleteWake :exec
DELETE FROM wakes WHERE issue_id = $1 AND agent_id = $2;

-- name: AnyWork :one
-- Work that a budget holds counts if that budget renews. A webhook delivery counts until its retries are minutes apart.
SELECT CAST(
    EXISTS (SELECT 1 FROM runs WHERE status IN ('queued', 'running'))
    OR EXISTS (
        SELECT 1 FROM wakes w JOIN agents a ON a.id = w.agent_id LEFT JOIN budgets b ON b.id = w.held_by
        WHERE a.status = 'active' AND NOT w.held_by_allowance AND (w.held_by IS NULL OR b.period_end > 0)
    )
    OR EXISTS (SELECT 1 FROM webhook_deliveries d WHERE d.status = 'pending' AND d.attempts < 4)
    OR EXISTS (SELECT 1 FROM attempt_sets WHERE status <> 'picked' AND status = 'running')
    OR EXISTS (
        SELECT 1 FROM evaluations e WHERE e.status IN ('preparing', 'running', 'held')
          AND NOT EXISTS (SELECT 1 FROM budgets b WHERE b.id = e.held_by_budget_id AND b.status = 'exhausted' AND b.period_end = 0)
    )
    OR EXISTS (SELECT 1 FROM routine_triggers WHERE next_run_at > 0)
    OR EXISTS (SELECT 1 FROM forges WHERE agent_id IS NOT NULL)
    OR EXISTS (
        SELECT 1 FROM forge_links l WHERE l.active
          AND (l.role = 'pull' AND l.number > 0 OR l.synced <> l.revision AND (l.forge_id IS NOT NULL OR l.retry_at = 0))
    )
AS BOOLEAN);
