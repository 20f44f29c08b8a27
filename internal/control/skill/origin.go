package skill

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// What a version is a view of.
const (
	AsPackage    = "package"
	AsRepository = "repository"
)

// Origin is where a skill was read from.
type Origin struct {
	Source string    `json:"source" doc:"A git URL or a path on the server; empty for an upload"`
	Upload string    `json:"upload,omitempty" doc:"The name of the uploaded archive"`
	Ref    string    `json:"ref,omitempty"`
	Commit string    `json:"commit,omitempty"`
	Path   string    `json:"path,omitempty" doc:"Where the skill's SKILL.md is in the source"`
	As     string    `json:"as" enum:"package,repository"`
	Files  []Mapping `json:"files,omitempty"`
}

// place is where the skill's SKILL.md was, however the import named it.
func (o Origin) place() string {
	return strings.TrimSuffix(cmp.Or(o.Source, o.Upload), "/") + "/" + o.Path
}

// isGit is false for a checkout with no ref, which means its files as they are now.
func (o Origin) isGit() bool {
	return source.IsURL(o.Source) || o.Ref != "" || source.IsBareRepository(o.Source)
}

// check refuses a source that the actor may not name, and touches nothing.
func (o Origin) check(actor control.Actor) error {
	if !source.IsURL(o.Source) {
		if err := actor.RequireOperator("import from a path on the server"); err != nil {
			return err
		}
		if !filepath.IsAbs(o.Source) {
			return fault.New(fault.Invalid, "source must be a git URL or an absolute path; or upload an archive as the multipart field file")
		}
	}
	remote, err := source.NewRemote(o.Source, o.Ref)
	if err == nil && remote.NeedsHost() {
		err = actor.RequireOperator("import with the server's own files or ssh keys; use an https URL, or upload an archive")
	}
	return err
}

func (o Origin) open(ctx context.Context, actor control.Actor, tempDir string) (*source.Tree, error) {
	if err := o.check(actor); err != nil {
		return nil, err
	}
	if !o.isGit() {
		return source.OpenLocal(ctx, o.Source, tempDir)
	}
	remote, err := source.NewRemote(o.Source, o.Ref)
	if err != nil {
		return nil, err
	}
	return remote.Fetch(ctx, tempDir, actor.Operator)
}
