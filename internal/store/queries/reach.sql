-- name: AddRunProject :exec
INSERT INTO run_projects (run_id, project_id, created) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: ListAdmittedProjects :many
SELECT project_id FROM run_projects WHERE run_id = $1 AND NOT created;

-- name: ListAssignedProjects :many
-- Returns the projects in which the agent is the assignee of an issue.
SELECT p.id FROM projects p
WHERE p.company_id = @company_id
  AND EXISTS (SELECT 1 FROM issues i WHERE i.project_id = p.id AND i.assignee_agent_id = CAST(@agent_id AS TEXT));

-- name: GetIssueProject :one
SELECT project_id FROM issues WHERE id = $1;

-- name: ListBlockerProjects :many
SELECT i.id, i.project_id FROM issue_blockers b JOIN issues i ON i.id = b.blocker_id WHERE b.issue_id = $1;
