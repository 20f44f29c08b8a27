-- name: SaveEvaluation :exec
INSERT INTO evaluations (
    id, company_id, project_id, status, reason, held_by_budget_id, terms, created_at, started_at, ended_at, preparer, preparing_until
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
ON CONFLICT (id) DO UPDATE SET
    status = excluded.status, reason = excluded.reason, held_by_budget_id = excluded.held_by_budget_id, terms = excluded.terms,
    started_at = excluded.started_at, ended_at = excluded.ended_at, preparer = excluded.preparer,
    preparing_until = excluded.preparing_until;

-- name: GetEvaluation :one
SELECT * FROM evaluations WHERE id = $1;

-- name: ListEvaluations :many
SELECT * FROM evaluations WHERE company_id = @company_id AND id < @before
  AND (CAST(@reach AS TEXT) = '' OR CAST(@reach AS TEXT) LIKE '%[' || project_id || ']%')
ORDER BY id DESC LIMIT CAST(@max AS BIGINT);

-- name: ListActiveEvaluations :many
SELECT e.id, e.status, e.preparer, e.preparing_until FROM evaluations e
WHERE e.status IN ('preparing', 'running', 'held')
  AND NOT EXISTS (SELECT 1 FROM budgets b WHERE b.id = e.held_by_budget_id AND b.status = 'exhausted')
ORDER BY e.id;

-- name: SaveEvaluationTask :exec
INSERT INTO evaluation_tasks (evaluation_id, number, task, inputs) VALUES ($1, $2, $3, $4)
ON CONFLICT (evaluation_id, number) DO NOTHING;

-- name: ListEvaluationTasks :many
SELECT number, task FROM evaluation_tasks WHERE evaluation_id = $1 ORDER BY number;

-- name: GetEvaluationTaskInputs :one
SELECT inputs FROM evaluation_tasks WHERE evaluation_id = $1 AND number = $2;

-- name: SaveEvaluationTrial :exec
INSERT INTO evaluation_trials (run_id, evaluation_id, task_number, round, is_candidate, result) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (run_id) DO UPDATE SET result = excluded.result;

-- name: ListEvaluationTrials :many
SELECT * FROM evaluation_trials WHERE evaluation_id = $1 ORDER BY run_id;

-- name: ListMergedIssues :many
SELECT * FROM issues WHERE project_id = @project_id AND merged <> '' AND trial_of = ''
  AND (check_command <> '' OR CAST(@without_own_check AS BOOLEAN))
  AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.issue_id = issues.id AND r.replay_id IS NOT NULL)
ORDER BY number DESC LIMIT CAST(@max AS BIGINT);

-- name: ListFirstStandardRuns :many
SELECT * FROM runs WHERE (issue_id = @issue_id OR picked_for = @issue_id) AND work_mode = 'standard' AND role = 'assignee' AND started_at > 0
ORDER BY id LIMIT 50;
