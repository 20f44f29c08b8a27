package org

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/textfile"
)

// DefaultEntryPath is the entry file for instructions that specify none, and for an agent that has no instructions.
const DefaultEntryPath = "AGENTS.md"

// IgnoredNames lists the version control and OS files that are skipped in a folder of instructions. A .git changes with
// every fetch, and its config may contain a password.
func IgnoredNames() []string { return []string{".git", ".hg", ".svn", ".DS_Store", "Thumbs.db"} }

// Instructions is one revision of an agent's instructions, with its files.
type Instructions struct {
	Revision
	Files       map[string]string `json:"files"`
	Executable  []string          `json:"executable,omitempty"`
	BinaryFiles []string          `json:"binaryFiles" doc:"The paths of a host folder's files that are not text"`
	Conflicts   []Revision        `json:"conflicts,omitempty" doc:"The agent's edits that were set aside since this revision came into force"`
}

// InstructionsDraft replaces an agent's instructions, with files or with a source.
type InstructionsDraft struct {
	EntryPath  string            `json:"entryPath,omitempty" doc:"The file that the agent is given; AGENTS.md by default"`
	Files      map[string]string `json:"files,omitempty" doc:"Every file, by its relative path"`
	Executable []string          `json:"executable,omitempty" maxItems:"1000" doc:"The paths of the files that can be run"`
	Source     string            `json:"source,omitempty" doc:"In place of files, the absolute path of a folder on the server that is read at each admission"`
	RevisionBase
}

// PutInstructions commits a new revision, unless it would equal the current one.
func (s *Service) PutInstructions(ctx context.Context, actor control.Actor, agentID string, in InstructionsDraft) (Instructions, error) {
	agent, _, err := FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return Instructions{}, err
	}
	next, err := s.PrepareInstructions(ctx, actor, in)
	if err != nil {
		return Instructions{}, err
	}
	return s.commit(ctx, actor, agent.ID, next.revision, in.RevisionBase)
}

// PreparedInstructions are instructions whose files are stored, but which are not yet committed to an agent.
type PreparedInstructions struct{ revision }

// Bundle names the files.
func (p PreparedInstructions) Bundle() manifest.Bundle { return p.ref }

// PrepareInstructions validates and stores the files. That is slow, so it is done before the transaction that calls Commit.
func (s *Service) PrepareInstructions(
	ctx context.Context, actor control.Actor, in InstructionsDraft,
) (next PreparedInstructions, err error) {
	next.EntryPath, next.Source = DefaultEntryPath, ptr.NonZero(in.Source)
	if in.EntryPath != "" {
		if next.EntryPath, err = bundle.CleanPath(in.EntryPath); err != nil {
			return next, err
		}
	}
	switch {
	case !textfile.IsText(in.Files[next.EntryPath]):
		err = fault.New(fault.Invalid, "%s is not UTF-8 text; save it as UTF-8", next.EntryPath)
	case in.Source == "":
		next.ref, err = s.saveFiles(ctx, next.EntryPath, in.Files, in.Executable...)
	case in.Files != nil:
		err = fault.New(fault.Invalid, "give files or source, not both")
	default:
		if err = actor.RequireOperator("read instructions from a path on the server"); err == nil {
			next.ref, err = s.readFolder(ctx, in.Source, next.EntryPath)
		}
	}
	return next, err
}

// Commit makes the instructions the agent's current revision, inside the caller's transaction.
func (p PreparedInstructions) Commit(
	ctx context.Context, tx *store.Tx, actor control.Actor, companyID, agentID string, base RevisionBase,
) (Revision, error) {
	current, err := currentRevision(ctx, tx.Queries, agentID)
	if err != nil {
		return Revision{}, err
	}
	if base.BaseRevisionID.Given && control.CleanID(ptr.Value(base.BaseRevisionID.Value)) != current.ID {
		return Revision{}, fault.New(fault.Conflict,
			"the instructions are at revision %d, which is not your base; read them again and redo the edit", current.Number)
	}
	if current.ID == "" || !current.same(p.revision) {
		p.Status = enum.RevisionCommitted
		current, err = addRevision(ctx, tx, actor, companyID, agentID, p.revision)
	}
	return current.view(), err
}

// CurrentInstructions returns an agent's committed revision, and the bundle of its files.
func CurrentInstructions(ctx context.Context, q *db.Queries, agentID string) (Revision, manifest.Bundle, error) {
	current, err := currentRevision(ctx, q, agentID)
	return current.view(), current.ref, err
}

func (s *Service) saveFiles(ctx context.Context, entry string, files map[string]string, executable ...string) (manifest.Bundle, error) {
	var inputs []bundle.Input
	for path, text := range files {
		path, err := bundle.CleanPath(path)
		if err == nil {
			err = checkSize(path, int64(len(text)))
		}
		if err != nil {
			return manifest.Bundle{}, err
		}
		input := bundle.Text(path, text)
		input.Executable = slices.Contains(executable, path)
		inputs = append(inputs, input)
	}
	if !slices.ContainsFunc(inputs, func(input bundle.Input) bool { return input.Path == entry }) {
		return manifest.Bundle{}, fault.New(fault.Invalid, "files does not hold the entry %s; add it or set entryPath", entry)
	}
	return bundle.Save(ctx, s.Content, inputs)
}

func checkSize(path string, size int64) error {
	if size > manifest.MaxInstructionBytes {
		return fault.New(fault.TooLarge, "%s is over the 1 MiB limit of an instruction file; split it", path)
	}
	return nil
}

// readFolder stores a host folder as it is now.
func (s *Service) readFolder(ctx context.Context, dir, entry string) (manifest.Bundle, error) {
	if !filepath.IsAbs(dir) {
		return manifest.Bundle{}, fault.New(fault.Invalid, "source must be an absolute path")
	}
	ref, err := s.Folders.Snapshot(ctx, dir, IgnoredNames()...)
	if err != nil {
		code := fault.From(err).Code
		if code == fault.Internal {
			code = fault.Invalid
		}
		return ref, fault.New(code, "cannot read the instructions in %s: %w", dir, err)
	}
	tree, err := bundle.Load(ctx, s.Content, ref)
	if err != nil {
		return ref, err
	}
	for _, file := range tree.Files {
		if err := checkSize(filepath.Join(dir, file.Path), file.Size); err != nil {
			return ref, err
		}
	}
	at := indexOf(tree, entry)
	if at < 0 {
		return ref, fault.New(fault.Invalid, "%s does not hold the entry %s; add it or set entryPath", dir, entry)
	}
	text, err := s.Content.Read(ctx, tree.Files[at].SHA256)
	if err != nil {
		return ref, err
	}
	_, err = textfile.Decode(filepath.Join(dir, entry), text)
	return ref, err
}

func indexOf(tree *bundle.Manifest, path string) int {
	return slices.IndexFunc(tree.Files, func(file bundle.File) bool { return file.Path == path })
}

// GetInstructions returns the agent's current revision, with its files.
func (s *Service) GetInstructions(ctx context.Context, actor control.Actor, agentID string) (Instructions, error) {
	agent, _, err := FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return Instructions{}, err
	}
	current, err := currentRevision(ctx, s.Store.Queries, agent.ID)
	if err != nil {
		return Instructions{}, err
	}
	instructions, err := s.withFiles(ctx, current)
	if err != nil {
		return Instructions{}, err
	}
	conflicts, err := revisionsOf(s.Store.ListInstructionRevisions(ctx, db.ListInstructionRevisionsParams{
		AgentID: agent.ID, After: current.Number, Before: control.Highest, Max: control.DefaultPageSize,
	}))
	for _, conflict := range conflicts {
		if conflict.Status == enum.RevisionConflict {
			instructions.Conflicts = append(instructions.Conflicts, conflict.view())
		}
	}
	return instructions, err
}

func (s *Service) withFiles(ctx context.Context, r revision) (Instructions, error) {
	instructions := Instructions{Revision: r.view(), Files: map[string]string{}, BinaryFiles: []string{}}
	if r.ref == emptyInstructions() {
		instructions.Files[DefaultEntryPath] = ""
		return instructions, nil
	}
	tree, err := bundle.Load(ctx, s.Content, r.ref)
	if err != nil {
		return instructions, err
	}
	for _, file := range tree.Files {
		if file.Mode == bundle.ModeExecutable {
			instructions.Executable = append(instructions.Executable, file.Path)
		}
		content, err := s.Content.Read(ctx, file.SHA256)
		if err != nil {
			return instructions, err
		}
		if text, err := textfile.DecodeKeepingMark(file.Path, content); err == nil {
			instructions.Files[file.Path] = text
		} else {
			instructions.BinaryFiles = append(instructions.BinaryFiles, file.Path)
		}
	}
	return instructions, nil
}

// commit makes next, whose files are already stored, the agent's current revision.
func (s *Service) commit(ctx context.Context, actor control.Actor, agentID string, next revision, base RevisionBase) (Instructions, error) {
	instructions, err := s.withFiles(ctx, next)
	if err != nil {
		return Instructions{}, err
	}
	return control.Change(ctx, s.Store, actor, FindAgent(actor, agentID),
		func(ctx context.Context, tx *store.Tx, agent Agent) (Instructions, error) {
			instructions.Revision, err = PreparedInstructions{next}.Commit(ctx, tx, actor, agent.CompanyID, agent.ID, base)
			return instructions, err
		})
}
