-- +goose Up
-- +goose StatementBegin

-- Where in the repository the task was given. Empty means its top.
ALTER TABLE issues ADD COLUMN folder TEXT NOT NULL DEFAULT '';
-- JSON: the files and lines that the branch changes, and the commit at which they were counted.
ALTER TABLE issues ADD COLUMN change_size TEXT NOT NULL DEFAULT '';
-- The running sums of the issue's rows in issue_spend, so that a list of issues reads no other table.
ALTER TABLE issues ADD COLUMN tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE issues ADD COLUMN unpriced_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE issues ADD COLUMN cost_micros BIGINT NOT NULL DEFAULT 0;

-- The agent whose fallback the run's agent is. Empty if the run is its agent's own.
ALTER TABLE runs ADD COLUMN stands_in_for TEXT NOT NULL DEFAULT '';

-- True for a confirmation whose acceptance starts the implementation of the issue's plan.
ALTER TABLE interactions ADD COLUMN accepts_plan BOOLEAN NOT NULL DEFAULT FALSE;

-- The table spend, split by issue. Budgets sum that smaller table. The issue has no foreign key, so spend outlives it.
CREATE TABLE issue_spend (
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    day BIGINT NOT NULL,
    issue_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    project_id TEXT NOT NULL,
    model TEXT NOT NULL,
    issue_identifier TEXT NOT NULL,
    runs BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cached_input_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    unpriced_tokens BIGINT NOT NULL,
    cost_micros BIGINT NOT NULL,
    PRIMARY KEY (company_id, day, issue_id, agent_id, project_id, model)
);

-- A stored run's meter has only its totals, so they go to the day and the model under which the run was counted. A run that a
-- budget or an allowance cancelled before its start is not counted. Both engines read jsonb(TEXT) as JSON.
INSERT INTO issue_spend
SELECT r.company_id, CAST(jsonb(m.meter) -> 'counted' ->> 'day' AS BIGINT), r.issue_id, r.agent_id, m.project_id,
    jsonb(m.meter) -> 'counted' ->> 'model', MIN(r.issue_identifier),
    SUM(CASE WHEN r.started_at = 0 AND (r.stop_reason LIKE 'the budget %' OR r.stop_reason LIKE 'the allowance %') THEN 0 ELSE 1 END),
    SUM(CAST(jsonb(m.meter) -> 'charged' ->> 'input' AS BIGINT)),
    SUM(CAST(jsonb(m.meter) -> 'charged' ->> 'cachedInput' AS BIGINT)),
    SUM(CAST(jsonb(m.meter) -> 'charged' ->> 'cacheWrite' AS BIGINT)),
    SUM(CAST(jsonb(m.meter) -> 'charged' ->> 'output' AS BIGINT)),
    SUM(CAST(jsonb(m.meter) -> 'charged' ->> 'unpriced' AS BIGINT)),
    SUM(CAST(jsonb(m.meter) -> 'charged' ->> 'micros' AS BIGINT))
FROM run_meters m JOIN runs r ON r.id = m.run_id
WHERE jsonb(m.meter) -> 'counted' ->> 'day' IS NOT NULL
GROUP BY 1, 2, 3, 4, 5, 6;

UPDATE issues SET tokens = s.tokens, unpriced_tokens = s.unpriced_tokens, cost_micros = s.cost_micros
FROM (
    SELECT issue_id, SUM(input_tokens + output_tokens) AS tokens, SUM(unpriced_tokens) AS unpriced_tokens, SUM(cost_micros) AS cost_micros
    FROM issue_spend GROUP BY issue_id
) AS s WHERE s.issue_id = issues.id;

-- A stored branch is measured by the patch of the last run that pushed its tip, by counting how the lines start. Each string that
-- is replaced begins with a line break.
UPDATE issues SET change_size = COALESCE((
    SELECT '{"commit":"' || issues.head_commit
        || '","files":' || CAST(1 + (length(p.patch) - length(replace(p.patch, '
diff --git ', ''))) / 12 AS TEXT)
        || ',"linesAdded":' || CAST((length(p.patch) - length(replace(p.patch, '
+', ''))) / 2 - (length(p.patch) - length(replace(p.patch, '
+++ ', ''))) / 5 AS TEXT)
        || ',"linesRemoved":' || CAST((length(p.patch) - length(replace(p.patch, '
-', ''))) / 2 - (length(p.patch) - length(replace(p.patch, '
--- ', ''))) / 5 AS TEXT)
        || ',"partial":' || CASE WHEN p.truncated THEN 'true' ELSE 'false' END || '}'
    FROM runs r JOIN run_patches p ON p.run_id = r.id
    WHERE r.issue_id = issues.id AND r.facts LIKE '%"headCommit":"' || issues.head_commit || '"%' ORDER BY r.id DESC LIMIT 1
), '') WHERE head_commit IS NOT NULL;
-- +goose StatementEnd
