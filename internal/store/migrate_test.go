package store

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv"
)

func TestStoredTasksGetAllowancesThatTheirDelegatedWorkShares(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		path := filepath.Join(t.TempDir(), "belay.db")
		pool := databaseAt(t, url, path, 17)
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

func TestStoredIssuesGetTheirSpendAndTheSizeOfTheirChange(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		path := filepath.Join(t.TempDir(), "belay.db")
		pool := databaseAt(t, url, path, 20)
		run := func(id, stopReason string, startedAt, micros int) string {
			return fmt.Sprintf(`INSERT INTO runs (id, company_id, issue_id, issue_identifier, agent_id, role, work_mode, status, wake_reason, chain,
				context_digest, tool_names, created_at, stop_reason, started_at, facts)
				VALUES ('%s', 'c', 'i', 'C-1', 'a', 'assignee', '', 'failed', '', 1, '', '', 0, '%s', %d, '{"headCommit":"abc"}');
				INSERT INTO run_meters VALUES ('%[1]s', '', '{"counted":{"day":1798502400000,"model":"m"},
				"charged":{"input":%[3]d,"cachedInput":0,"cacheWrite":0,"output":0,"unpriced":0,"micros":%[4]d}}')`, id, stopReason, startedAt, micros)
		}
		for _, statement := range []string{
			`INSERT INTO companies (id, name, issue_prefix, created_at, updated_at) VALUES ('c', 'C', 'C', 0, 0)`,
			`INSERT INTO issues (id, company_id, number, identifier, title, status, priority, work_mode, created_at, updated_at, description,
				head_commit) VALUES ('i', 'c', 1, 'C-1', '', 'done', '', '', 0, 0, '', 'abc')`,
			run("r1", "", 10, 300), run("r2", "", 20, 400), run("r3", "the budget is used up", 0, 0),
			"INSERT INTO run_patches VALUES ('r2', FALSE, 'diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1,2 @@\n-x\n+y\n+z\ndiff --git a/b b/b\n')",
		} {
			_, err := pool.ExecContext(t.Context(), statement)
			must(t, err)
		}
		must(t, pool.Close())

		s := open(t, url, path)
		row, err := s.GetIssue(t.Context(), "i")
		must(t, err)
		const size = `{"commit":"abc","files":2,"linesAdded":2,"linesRemoved":1,"partial":false}`
		if row.Tokens != 30 || row.CostMicros != 700 || row.ChangeSize != size {
			t.Errorf("the issue has %d tokens, %d micros and the size %s", row.Tokens, row.CostMicros, row.ChangeSize)
		}
		sums, err := s.SumIssueSpend(t.Context(), db.SumIssueSpendParams{CompanyID: "c", Until: 1 << 60, ByDay: true, ByModel: true})
		must(t, err)
		if len(sums) != 1 || sums[0].Runs != 2 || sums[0].Model != "m" || sums[0].Day != 1798502400000 {
			t.Errorf("the ledger by issue has %+v", sums)
		}
	})
}

func TestStoredIssuesAreFoundByTheirNewStems(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		path := filepath.Join(t.TempDir(), "belay.db")
		pool := databaseAt(t, url, path, stemmerVersion-1)
		statements := []string{`INSERT INTO companies (id, name, issue_prefix, created_at, updated_at) VALUES ('c', 'C', 'C', 0, 0)`}
		const issues = 201 // more than a batch
		for number := 1; number <= issues; number++ {
			statements = append(statements, fmt.Sprintf(`INSERT INTO issues (id, company_id, number, identifier, title, status, priority,
				work_mode, created_at, updated_at, description) VALUES ('i%d', 'c', %[1]d, 'C-%[1]d', 'Queries', 'todo', '', '', 0, 0, 'statuses');
				INSERT INTO issue_terms (issue_id, company_id, number, terms) VALUES ('i%[1]d', 'c', %[1]d, 'c query status')`, number))
		}
		_, err := pool.ExecContext(t.Context(), strings.Join(statements, ";"))
		must(t, err)
		must(t, pool.Close())

		s := open(t, url, path)
		for text, want := range map[string]int{"status": issues, "statuses": issues, "querying": issues, "que": issues, "statue": 0} {
			found, err := s.ListIssues(t.Context(), IssueQuery{CompanyID: "c", Text: text, Before: 1000, Max: 1000})
			if err != nil || len(found) != want {
				t.Errorf("%q finds %d issues (%v), want %d", text, len(found), err, want)
			}
		}
	})
}

// databaseAt opens a new database that is migrated up to a version.
func databaseAt(t *testing.T, url, path string, version int64) *sql.DB {
	driver, source, dialect := "pgx", url, goose.DialectPostgres
	if url == "" {
		driver, source, dialect = "sqlite", path, goose.DialectSQLite3
	}
	pool, err := sql.Open(driver, source)
	must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	provider, err := migrator(pool, dialect)
	must(t, err)
	_, err = provider.UpTo(t.Context(), version)
	must(t, err)
	return pool
}
