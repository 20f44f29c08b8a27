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

// The import modes. A package holds only the skill's own folder. A repository skill holds the whole source tree.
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

// location returns the source and path of the skill's SKILL.md, without the ref. It is used to tell whether two imports are
// of the same skill.
func (o Origin) location() string {
	return strings.TrimSuffix(cmp.Or(o.Source, o.Upload), "/") + "/" + o.Path
}

// isGit reports whether the source must be fetched with git. A local checkout with no ref is read as a plain folder,
// uncommitted changes included.
func (o Origin) isGit() bool {
	return source.IsURL(o.Source) || o.Ref != "" || source.IsBareRepository(o.Source)
}

// check validates the source and checks that the actor may use it, without opening it.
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
