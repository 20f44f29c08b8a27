package issue

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testpath"
)

// Project groups issues, and says where their code is.
type Project struct {
	ID          string    `json:"id"`
	CompanyID   string    `json:"companyId"`
	Name        string    `json:"name"`
	Repository  string    `json:"repository"`
	BaseBranch  string    `json:"baseBranch"`
	Setup       string    `json:"setup"`
	Check       string    `json:"check"`
	Hosts       []string  `json:"hosts"`
	CreatedAt   time.Time `json:"createdAt"`
	UpdatedAt   time.Time `json:"updatedAt"`
	Description *string   `json:"description,omitempty" doc:"Left out of lists"`

	ShareRegistryTokens bool `json:"shareRegistryTokens"`
	PullRequests        bool `json:"pullRequests"`

	TestPaths []string `json:"testPaths"`
}

// ProjectHost holds the fields that run a command on a host, name a path there or open its network. Only the operator may set them.
type ProjectHost struct {
	Repository *string   `json:"repository,omitempty" maxLength:"4096" doc:"An absolute path or a git URL"`
	Setup      *string   `json:"setup,omitempty" maxLength:"8192" doc:"A shell command that prepares a checkout; by default one is derived from the lockfiles"`
	Check      *string   `json:"check,omitempty" maxLength:"8192" doc:"A shell command that must pass before an issue is done"`
	Hosts      *[]string `json:"hosts,omitempty" doc:"HOST[:PORT] that its runs may reach, besides their agent's"`

	ShareRegistryTokens *bool `json:"shareRegistryTokens,omitempty" doc:"Give its agents the registry tokens of the runner's user, which otherwise only the setup gets"`
}

// ProjectFields holds the fields that ProjectDraft and ProjectPatch share.
type ProjectFields struct {
	Description  *string   `json:"description,omitempty"`
	BaseBranch   *string   `json:"baseBranch,omitempty" maxLength:"255" doc:"Where branches start; by default the repository's default branch"`
	PullRequests *bool     `json:"pullRequests,omitempty" doc:"Send the work of each new issue, but not of a sub-issue, as a pull request"`
	TestPaths    *[]string `json:"testPaths,omitempty" maxItems:"100" doc:"Which files an evaluation takes for tests, as patterns like those of .gitignore; by default the usual names"`
	ProjectHost
}

// ProjectDraft is a project to create.
type ProjectDraft struct {
	Name string `json:"name" minLength:"1" maxLength:"200"`
	ProjectFields
}

// ProjectPatch changes only the fields that are set.
type ProjectPatch struct {
	Name *string `json:"name,omitempty" minLength:"1" maxLength:"200"`
	ProjectFields
}

// CreateProject makes a project. One that a run makes joins that run's reach.
func (s *Service) CreateProject(ctx context.Context, actor control.Actor, companyID string, in ProjectDraft) (Project, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Project, error) {
		return AddProject(ctx, tx, actor, companyID, store.NewID(), in)
	})
}

// AddProject is CreateProject inside the caller's transaction.
func AddProject(ctx context.Context, tx *store.Tx, actor control.Actor, companyID, id string, in ProjectDraft) (Project, error) {
	row := db.Project{ID: id, CompanyID: companyID, CreatedAt: tx.Now}
	if err := patchProject(ctx, tx, actor, &row, ProjectPatch{Name: &in.Name, ProjectFields: in.ProjectFields}); err != nil {
		return Project{}, err
	}
	if actor.Run != nil {
		if err := tx.AddRunProject(ctx, actor.Run.ID, row.ID, true); err != nil {
			return Project{}, err
		}
	}
	return viewProject(row), audit.Record(ctx, tx, actor, projectSubject(row), "created", audit.Named{Name: row.Name})
}

// UpdateProject changes a project.
func (s *Service) UpdateProject(ctx context.Context, actor control.Actor, id string, patch ProjectPatch) (Project, error) {
	return control.Change(ctx, s.Store, actor, findProject(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Project) (Project, error) {
			return ChangeProject(ctx, tx, actor, row, patch)
		})
}

// ChangeProject is UpdateProject inside the transaction that found the project.
func ChangeProject(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Project, patch ProjectPatch) (Project, error) {
	if err := patchProject(ctx, tx, actor, &row, patch); err != nil {
		return Project{}, err
	}
	return viewProject(row), audit.RecordUpdate(ctx, tx, actor, projectSubject(row), patch)
}

func patchProject(ctx context.Context, tx *store.Tx, actor control.Actor, row *db.Project, patch ProjectPatch) (err error) {
	if given := audit.SetFieldNames(patch.ProjectHost); len(given) > 0 {
		if err := actor.RequireOperator("set " + strings.Join(given, ", ")); err != nil {
			return err
		}
	}
	if (patch.BaseBranch != nil || patch.PullRequests != nil || patch.TestPaths != nil) && actor.IsAgent() {
		return errGitSettings
	}
	ptr.Set(&row.Name, patch.Name)
	ptr.Set(&row.Description, patch.Description)
	ptr.Set(&row.Repository, patch.Repository)
	ptr.Set(&row.BaseBranch, patch.BaseBranch)
	ptr.Set(&row.SetupCommand, patch.Setup)
	ptr.Set(&row.CheckCommand, patch.Check)
	ptr.Set(&row.ShareRegistryTokens, patch.ShareRegistryTokens)
	ptr.Set(&row.PullRequests, patch.PullRequests)
	if row.Name, err = control.Name("name", row.Name); err != nil {
		return err
	}
	if err := checkRepository(row.Repository); err != nil {
		return err
	}
	if err := checkRef("baseBranch", row.BaseBranch); err != nil {
		return err
	}
	if patch.Hosts != nil {
		if err := notice.HostsChanged(ctx, tx, row.ID, *patch.Hosts); err != nil {
			return err
		}
		row.Hosts = strings.Join(*patch.Hosts, " ")
	}
	if patch.TestPaths != nil {
		for _, pattern := range *patch.TestPaths {
			if err := testpath.Check(pattern); err != nil {
				return fault.New(fault.Invalid, "testPaths: %w", err)
			}
		}
		row.TestPaths = strings.Join(*patch.TestPaths, "\n")
	}
	row.UpdatedAt = tx.Now
	return tx.SaveProject(ctx, db.SaveProjectParams(*row))
}

var errGitSettings = fault.New(fault.AdminRestricted,
	"agents cannot change or delete a project's git settings; ask a person with report_progress")

func checkRepository(repository string) error {
	if repository == "" || filepath.IsAbs(repository) {
		return nil
	}
	if strings.HasPrefix(repository, "-") || !strings.Contains(repository, ":") {
		return fault.New(fault.Invalid, "repository must be an absolute path or a git URL")
	}
	if u, err := url.Parse(repository); err == nil {
		if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && strings.HasPrefix(u.Scheme, "http") {
			return fault.New(fault.Invalid,
				"repository holds a password or a token, which agents could read; give the runner's git a credential helper or an SSH key")
		}
	}
	return nil
}

// checkRef rejects a ref that git could interpret as a command-line option or a refspec.
func checkRef(field, ref string) error {
	if strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "+") || strings.Contains(ref, "..") ||
		strings.ContainsFunc(ref, func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`:?*[\`, r) }) {
		return fault.New(fault.Invalid, "%s must be the name of a branch or tag, or a commit id", field)
	}
	return nil
}

// GetProject returns one project.
func (s *Service) GetProject(ctx context.Context, actor control.Actor, id string) (Project, error) {
	row, _, err := findProject(actor, id)(ctx, s.Store.Queries)
	return viewProject(row), err
}

// ListProjects returns a company's projects, oldest first.
func (s *Service) ListProjects(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Project], error) {
	query := control.InReach(actor, s.Store.ListProjects)
	return control.List(ctx, s.Store, actor, companyID, p, query, func(row db.ListProjectsRow) (Project, string) {
		project := viewProject(db.Project(row))
		project.Description = nil
		return project, row.ID
	})
}

// DeleteProject removes a project that has no issues.
func (s *Service) DeleteProject(ctx context.Context, actor control.Actor, id string) (Project, error) {
	return control.Change(ctx, s.Store, actor, findProject(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Project) (Project, error) {
			if actor.IsAgent() && (row.Repository+row.BaseBranch+row.SetupCommand+row.CheckCommand+row.Hosts != "" || row.ShareRegistryTokens) {
				return Project{}, errGitSettings
			}
			// No list shows these, so nobody could delete them first.
			if err := tx.DeleteProjectTrials(ctx, &row.ID); err != nil {
				return Project{}, err
			}
			used, err := tx.ProjectHasIssues(ctx, &row.ID)
			if err != nil {
				return Project{}, err
			}
			if used {
				return Project{}, fault.New(fault.Conflict, "the project has issues; delete them or move them first")
			}
			if err := tx.DeleteProject(ctx, row.ID); err != nil {
				return Project{}, err
			}
			if err := org.ForgetProject(ctx, tx, row.CompanyID, row.ID); err != nil {
				return Project{}, err
			}
			deleted := viewProject(row)
			deleted.Description = nil
			return deleted, audit.Record(ctx, tx, actor, projectSubject(row), "deleted", audit.Named{Name: row.Name})
		})
}

func findProject(actor control.Actor, id string) control.Finder[db.Project] {
	return func(ctx context.Context, q *db.Queries) (db.Project, string, error) {
		row, err := q.GetProject(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "project", row, row.CompanyID, err)
	}
}

func projectSubject(row db.Project) audit.Subject {
	return audit.Subject{CompanyID: row.CompanyID, Type: "project", ID: row.ID}
}

func viewProject(row db.Project) Project {
	return Project{
		ID: row.ID, CompanyID: row.CompanyID, Name: row.Name, Description: &row.Description, Repository: row.Repository,
		BaseBranch: row.BaseBranch, Setup: row.SetupCommand, Check: row.CheckCommand, Hosts: strings.Fields(row.Hosts),
		ShareRegistryTokens: row.ShareRegistryTokens, PullRequests: row.PullRequests, TestPaths: TestPathsOf(row.TestPaths),
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
}

// TestPathsOf returns the patterns in a project's column test_paths.
func TestPathsOf(stored string) []string {
	return strings.FieldsFunc(stored, func(r rune) bool { return r == '\n' })
}
