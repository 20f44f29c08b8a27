-- +goose Up
-- +goose StatementBegin

-- JSON: the figures of each task's allowance. A missing one has its default.
ALTER TABLE companies ADD COLUMN allowance_limits TEXT NOT NULL DEFAULT '{}';

-- What one task has spent, with all that it delegates. It outlives the task's issue, as the delegated work may.
CREATE TABLE allowances (
    id TEXT PRIMARY KEY,
    company_id TEXT NOT NULL REFERENCES companies (id) ON DELETE CASCADE,
    issue_id TEXT NOT NULL,
    issue_identifier TEXT NOT NULL,
    grants BIGINT NOT NULL DEFAULT 0,
    -- JSON: the running sum of spend, and that sum as it was at the last grant.
    spent TEXT NOT NULL DEFAULT '{}',
    spent_at_grant TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX allowances_by_company ON allowances (company_id);

-- The allowance that the issue belongs to. Moving the issue does not change it.
ALTER TABLE issues ADD COLUMN allowance_id TEXT NOT NULL DEFAULT '';
-- The allowance that pays for the run. It is empty for a run that ended before there were allowances.
ALTER TABLE runs ADD COLUMN allowance_id TEXT NOT NULL DEFAULT '';
-- The allowance that will pay for the wake's run. Admission passes over the wake while that allowance holds it.
ALTER TABLE wakes ADD COLUMN allowance_id TEXT NOT NULL DEFAULT '';
ALTER TABLE wakes ADD COLUMN held_by_allowance BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX wakes_by_allowance ON wakes (allowance_id);
CREATE INDEX notices_of_allowances ON notices (subject_id) WHERE kind = 'allowance_stop';

-- Each stored task starts with nothing spent, and shares its allowance with the sub-issues that agents made.
INSERT INTO allowances (id, company_id, issue_id, issue_identifier)
SELECT id, company_id, id, identifier FROM issues WHERE parent_id IS NULL OR created_by_agent_id IS NULL;

WITH RECURSIVE members (issue_id, allowance_id) AS (
    SELECT issue_id, id FROM allowances
    UNION ALL
    SELECT i.id, m.allowance_id FROM members m JOIN issues i ON i.parent_id = m.issue_id WHERE i.created_by_agent_id IS NOT NULL
)
UPDATE issues SET allowance_id = members.allowance_id FROM members WHERE members.issue_id = issues.id;

UPDATE wakes SET allowance_id = i.allowance_id FROM issues i WHERE i.id = wakes.issue_id;
UPDATE runs SET allowance_id = i.allowance_id FROM issues i WHERE i.id = runs.issue_id AND runs.status IN ('queued', 'running');
-- +goose StatementEnd
