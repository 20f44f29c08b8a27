package skill

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
)

// ImportRequest says which skills to import, and from where.
type ImportRequest struct {
	Source     string    `json:"source,omitempty" maxLength:"4096" doc:"A git URL, a forge's page, OWNER/REPO, or the absolute path of a folder or archive on the server. Not with an upload"`
	Ref        string    `json:"ref,omitempty" maxLength:"255" doc:"A branch, tag or commit; by default the repository's default branch"`
	Paths      []string  `json:"paths,omitempty" maxItems:"1000" doc:"Only the skills at or below these paths. A path that ends in SKILL.md means just that skill"`
	As         string    `json:"as,omitempty" enum:"package,repository" doc:"Each skill's own folder, or the whole tree for all; by default repository for git"`
	Key        string    `json:"key,omitempty" maxLength:"200" doc:"The key of the one skill that is imported, if not its name"`
	Files      []Mapping `json:"files,omitempty" maxItems:"10000" doc:"Makes one skill of just these files"`
	KeepOthers bool      `json:"keepOthers,omitempty" doc:"A skill whose key came from another source gets a key of its own, and replaces nothing"`
	Unsaved    bool      `json:"unsaved,omitempty" doc:"Leave the library as it is, and return the skills for an evaluation"`

	// name selects one skill or plugin, as in team/skills@tidy.
	name string
}

// Archive is an uploaded zip or tar.gz.
type Archive struct {
	Name    string
	Size    int64
	Content io.ReaderAt
}

// ImportStatus says whether an import created a skill, updated it or left it unchanged.
type ImportStatus string

// The values of ImportStatus.
const (
	StatusCreated   ImportStatus = "created"
	StatusUpdated   ImportStatus = "updated"
	StatusUnchanged ImportStatus = "unchanged"
)

// Outcome is the result of importing one skill.
type Outcome struct {
	Skill
	Status ImportStatus `json:"status" enum:"created,updated,unchanged"`
}

// Imported is the result of an import. Each warning and error starts with the file and line that it concerns, if they are known.
type Imported struct {
	Skills   []Outcome `json:"skills"`
	Warnings []string  `json:"warnings"`
	Errors   []string  `json:"errors" doc:"Why each of the other skills was not imported"`

	Unsaved []UnsavedSkill `json:"unsaved,omitempty" doc:"In place of skills, if the request asked for that"`
}

// Import imports the skills of a source, or of archive if that is not nil. Each valid skill becomes the newest version under
// its key, unless its content is unchanged. Invalid skills are listed in the result, and are an error only if no skill is
// valid.
func (s *Service) Import(ctx context.Context, actor control.Actor, companyID string, in ImportRequest, archive *Archive) (Imported, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Imported{}, err
	}
	found, err := in.scanAddress(ctx, actor, archive, s.TempDir)
	if err != nil {
		return Imported{}, err
	}
	defer found.close()
	library, err := s.library(ctx, actor, companyID)
	if err != nil {
		return Imported{}, err
	}
	drafts, result, err := s.draftsOf(ctx, found, strings.TrimSpace(in.Key), library)
	if err != nil {
		return Imported{}, err
	}
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Imported, error) {
		for _, d := range drafts {
			if in.Unsaved {
				result.Unsaved, result.Warnings = append(result.Unsaved, s.unsaved(companyID, d)), append(result.Warnings, d.warnings...)
				continue
			}
			if in.KeepOthers {
				if err := d.avoidKeyCollision(ctx, tx, companyID); err != nil {
					return Imported{}, err
				}
			}
			outcome, warnings, err := d.save(ctx, tx, actor, companyID)
			if err != nil {
				return Imported{}, err
			}
			result.Skills, result.Warnings = append(result.Skills, outcome), append(result.Warnings, warnings...)
		}
		return result, nil
	})
}

// draftsOf stores the files of the scanned skills, outside any transaction. key and library are as for chooseKeys. The result
// holds only the errors and the source's warnings. Each skill's own warnings are in its draft.
func (s *Service) draftsOf(ctx context.Context, found *scanResult, key string, library []Skill) ([]draft, Imported, error) {
	result := Imported{Skills: []Outcome{}, Warnings: append([]string{}, found.warnings...), Errors: found.errors()}
	if len(found.skills) == 0 {
		return nil, result, found.noSkillsError().With(result)
	}
	if err := found.chooseKeys(key, library); err != nil {
		return nil, result, err
	}
	contents, err := s.store(ctx, found)
	drafts := make([]draft, len(contents))
	for i, c := range found.skills {
		drafts[i] = draft{key: c.key, name: c.name, description: c.description, origin: c.origin, content: contents[i], warnings: c.warnings}
	}
	return drafts, result, err
}

// scanAddress is scan for a source as people paste it. It also reads the plugins that a marketplace has in other repositories.
func (in ImportRequest) scanAddress(ctx context.Context, actor control.Actor, archive *Archive, tempDir string) (*scanResult, error) {
	if err := in.check(archive != nil); err != nil {
		return nil, err
	}
	address, err := resolveAddress(ctx, actor, in.Source, tempDir)
	if err != nil {
		return nil, err
	}
	in = in.withAddress(address)
	found, err := in.scan(ctx, actor, archive, tempDir)
	if err != nil {
		return nil, err
	}
	if err := found.addRemotePlugins(ctx, actor, in, tempDir); err != nil {
		found.close()
		return nil, err
	}
	if found.empty && in.name != "" && in.Ref == "" {
		// Some installers write a branch or a tag after the @.
		in.Ref, in.name = in.name, ""
		if atRef, err := in.scan(ctx, actor, archive, tempDir); err == nil {
			found.close()
			found = atRef
			if err := found.addRemotePlugins(ctx, actor, in, tempDir); err != nil {
				found.close()
				return nil, err
			}
		}
	}
	return found, nil
}

// scan opens the request's source and scans it for skills. The caller must close the result.
func (in ImportRequest) scan(ctx context.Context, actor control.Actor, archive *Archive, tempDir string) (*scanResult, error) {
	origin := Origin{Source: in.Source, Ref: in.Ref, Files: in.Files}
	var tree *source.Tree
	var err error
	if archive != nil {
		origin.Upload = archive.Name
		tree, err = source.OpenArchive(ctx, archive.Content, archive.Size, tempDir)
	} else {
		tree, err = origin.open(ctx, actor, tempDir)
	}
	if err != nil {
		return nil, err
	}
	found, err := in.scanOpenTree(ctx, tree, origin)
	if err != nil {
		_ = tree.Close()
		return nil, err
	}
	found.opened = append(found.opened, tree)
	return found, nil
}

// importMode returns AsPackage or AsRepository. The default is AsRepository for a git source without a file map.
func (in ImportRequest) importMode(fromGit bool) string {
	if in.As == "" && fromGit && len(in.Files) == 0 {
		return AsRepository
	}
	return cmp.Or(in.As, AsPackage)
}

// scanOpenTree scans a tree that is already open. The skills' origins get the import mode and the commit, and no
// credentials in the URL.
func (in ImportRequest) scanOpenTree(ctx context.Context, tree *source.Tree, origin Origin) (*scanResult, error) {
	origin.As, origin.Commit = in.importMode(tree.Commit != ""), tree.Commit
	if public := source.WithoutCredentials(origin.Source); public != origin.Source {
		origin.Source = public
		tree.Warnings = append(tree.Warnings, "the credentials in the URL were not kept; for updates, give git on the server a credential helper")
	}
	return scanTree(ctx, tree, origin, in)
}

func (in *ImportRequest) check(uploaded bool) (err error) {
	switch {
	case uploaded && (in.Source != "" || in.Ref != ""):
		return fault.New(fault.Invalid, "an upload takes no source or ref; send either the archive or those")
	case !uploaded && strings.TrimSpace(in.Source) == "":
		return fault.New(fault.Invalid, "source is missing; give a git URL or a path, or upload an archive as the multipart field file")
	case len(in.Files) > 0 && (len(in.Paths) > 0 || in.As == AsRepository):
		return fault.New(fault.Invalid, "files makes one package, so it goes with neither paths nor as repository; leave those out")
	case in.Key != "":
		in.Key, err = control.Name("key", in.Key)
	}
	return err
}

func (s *scanResult) errors() []string {
	texts := make([]string, len(s.failures))
	for i, failure := range s.failures {
		texts[i] = stringx.Storable(failure.Error())
	}
	return texts
}

// noSkillsError returns the error for a source that has no valid skill.
func (s *scanResult) noSkillsError() *fault.Error {
	if len(s.failures) == 0 {
		return fault.New(fault.Invalid, "the source has no skill: %s", strings.Join(s.warnings[:min(len(s.warnings), 3)], "; "))
	}
	code, more := fault.Invalid, ""
	if fault.Is(s.failures[0], fault.TooLarge) {
		code = fault.TooLarge
	}
	if len(s.failures) > 1 {
		more = fmt.Sprintf(" (and %d more errors)", len(s.failures)-1)
	}
	return fault.New(code, "%s%s", s.errors()[0], more)
}
