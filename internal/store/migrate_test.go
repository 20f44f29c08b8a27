package store

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/belay/belay/internal/testenv"
)

func TestStoredTasksGetAllowancesThatTheirDelegatedWorkShares(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		path := filepath.Join(t.TempDir(), "belay.db")
		driver, source, dialect := "pgx", url, goose.DialectPostgres
		if url == "" {
			driver, source, dialect = "sqlite", path, goose.DialectSQLite3
		}
		pool, err := sql.Open(driver, source)
		must(t, err)
		defer pool.Close()
		provider, err := migrator(pool, dialect)
		must(t, err)
		_, err = provider.UpTo(t.Context(), 17)
		must(t, err)
		issue := func(number int, id, parent, author string) string {
			return fmt.Sprintf(`INSERT INTO issues (id, company_id, number, identifier, title, status, priority, work_mode, parent_id,
				created_by_agent_id, created_at, updated_at, description) VALUES ('%s', 'c', %d, 'C-%[2]d', '', 'todo', '', '', %s, %s, 0, 0, '')`,
				id, number, parent, author)
		}
		for _, statement := range []string{
			`INSERT INTO companies (id, name, issue_prefix, created_at, updated_at) VALUES ('c', 'C', 'C', 0, 0)`,
			`INSERT INTO agents (id, company_id, name, name_key, role, title, status, api_tools, wake_on_demand, settings, created_at, updated_at)
				VALUES ('a', 'c', 'a', 'a', '', '', 'active', TRUE, TRUE, '{}', 0, 0)`,
			issue(1, "task", "NULL", "NULL"), issue(2, "part", "'task'", "'a'"), issue(3, "subpart", "'part'", "'a'"),
			issue(4, "by a person", "'part'", "NULL"), issue(5, "parentless", "NULL", "'a'"),
			`INSERT INTO wakes (issue_id, agent_id, company_id, reason, chain, created_at) VALUES ('subpart', 'a', 'c', 'assigned', 0, 0)`,
			`INSERT INTO runs (id, company_id, issue_id, issue_identifier, agent_id, role, work_mode, status, wake_reason, chain,
				context_digest, tool_names, created_at) VALUES ('r', 'c', 'part', 'C-2', 'a', 'assignee', '', 'queued', '', 1, '', '', 0)`,
		} {
			_, err := pool.ExecContext(t.Context(), statement)
			must(t, err)
		}
		must(t, pool.Close())

		s := open(t, url, path)
		for id, want := range map[string]string{
			"task": "C-1", "part": "C-1", "subpart": "C-1", "by a person": "C-4", "parentless": "C-5",
		} {
			row, err := s.GetIssue(t.Context(), id)
			must(t, err)
			if got, err := s.GetAllowance(t.Context(), row.AllowanceID); err != nil || got.Allowance.IssueIdentifier != want {
				t.Errorf("%s has the allowance %+v (%v), want that of %s", id, got.Allowance, err, want)
			}
		}
		wake, err := s.GetWake(t.Context(), "subpart", "a")
		must(t, err)
		run, err := s.GetRun(t.Context(), "r")
		must(t, err)
		if wake.AllowanceID != "task" || run.AllowanceID != "task" {
			t.Errorf("the wake is paid by %q, and the run by %q", wake.AllowanceID, run.AllowanceID)
		}
	})
}
