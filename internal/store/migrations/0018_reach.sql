-- +goose Up
-- +goose StatementBegin

-- The projects that a run may see and change. The empty id stands for the issues that have no project.
-- A run outlives its projects, so the id has no foreign key.
CREATE TABLE run_projects (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    project_id TEXT NOT NULL,
    -- True for a project that the run created, and false for one that it was admitted with.
    created BOOLEAN NOT NULL,
    PRIMARY KEY (run_id, project_id)
);

-- A live run is in its issue's project, and a run that has ended is in the project that it was charged to.
INSERT INTO run_projects (run_id, project_id, created)
SELECT r.id, CASE WHEN r.status IN ('queued', 'running') THEN COALESCE(i.project_id, '') ELSE COALESCE(m.project_id, i.project_id, '') END, FALSE
FROM runs r LEFT JOIN issues i ON i.id = r.issue_id LEFT JOIN run_meters m ON m.run_id = r.id;

CREATE INDEX issues_by_agent_and_project ON issues (assignee_agent_id, project_id, number)
WHERE assignee_agent_id IS NOT NULL AND project_id IS NOT NULL;

-- True for the operator's token, sign-in links and sessions. A token with no user, no agent and no such mark is nobody's.
ALTER TABLE tokens ADD COLUMN for_operator BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE tokens SET for_operator = TRUE
WHERE company_id IS NULL AND user_id IS NULL AND agent_id IS NULL AND kind IN ('operator', 'link', 'session');
-- +goose StatementEnd
