package store

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay/belay/internal/testenv"
)

func TestAnUpgradeMarksTheOperatorsTokensAndPlacesEveryRun(t *testing.T) {
	testenv.Slow(t)
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		const versionBefore = 17
		path := filepath.Join(t.TempDir(), "belay.db")
		old, err := OpenRaw(t.Context(), url, path)
		must(t, err)
		must(t, old.migrateTo(t.Context(), versionBefore))
		_, err = old.pool.ExecContext(t.Context(), `
			INSERT INTO companies (id, name, issue_prefix, created_at, updated_at) VALUES ('acme', 'Acme', 'ACME', 1, 1);
			INSERT INTO tokens (id, hash, kind, name, company_id, created_at) VALUES
				('1', 'token', 'operator', 'home', NULL, 1), ('2', 'session', 'session', '', NULL, 1), ('3', 'orphan', 'user', '', 'acme', 1);
			INSERT INTO runs (id, company_id, issue_id, issue_identifier, agent_id, role, work_mode, status, wake_reason, chain,
				context_digest, tool_names, created_at) VALUES
				('charged', 'acme', 'gone', '', '', '', '', 'succeeded', '', 1, '', '', 1),
				('loose', 'acme', 'gone', '', '', '', '', 'succeeded', '', 1, '', '', 1);
			INSERT INTO run_meters (run_id, project_id, meter) VALUES ('charged', 'wall', '{}')`)
		must(t, err)
		must(t, old.Close())

		s := open(t, url, path)
		for hash, want := range map[string]bool{"token": true, "session": true, "orphan": false} {
			if row, err := s.GetTokenHolder(t.Context(), hash); err != nil || row.ForOperator != want {
				t.Errorf("%s is the operator's: %t (%v)", hash, row.ForOperator, err)
			}
		}
		for run, want := range map[string]string{"charged": "wall", "loose": NoProject} {
			if got, err := s.ListAdmittedProjects(t.Context(), run); err != nil || !slices.Equal(got, []string{want}) {
				t.Errorf("the run %s is in the projects %q (%v), want %q", run, got, err, want)
			}
		}
	})
}
