package skill

import (
	"context"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store/db"
)

const (
	// repositoryLink is where a run finds the tree, in a repository skill's folder.
	repositoryLink = ".repository"
	// openAIMetadata is read by Codex only from beside the SKILL.md that it lists.
	openAIMetadata = "agents/openai.yaml"

	concurrentProjections = 8
)

// stored is a version's content. Versions whose content is equal are the same version.
type stored struct {
	As string `json:"as"`
	// Snapshot holds the files as they were read, and Entry is the path of the SKILL.md in it.
	Snapshot manifest.Bundle `json:"snapshot"`
	Entry    string          `json:"entry"`
	// Bundle is the skill's folder as a provider sees it.
	Bundle manifest.Bundle `json:"bundle"`
}

func storedOf(row db.SkillVersion) (stored, error) { return jsonx.Decode[stored](row.Content) }

// Bundles lists all that a version's stored content refers to.
func Bundles(content string) ([]*manifest.Bundle, error) {
	c, err := jsonx.Decode[stored](content)
	return []*manifest.Bundle{&c.Bundle, &c.Snapshot}, err
}

func (c stored) repository() *manifest.Bundle {
	if c.As != AsRepository {
		return nil
	}
	return &c.Snapshot
}

// store saves the surveyed skills' files, and returns each skill's content.
func (s *Service) store(ctx context.Context, found *survey) ([]stored, error) {
	contents := make([]stored, len(found.skills))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentProjections)
	var snapshot *bundle.Manifest
	var ref manifest.Bundle
	var err error
	// Snapshots are saved one at a time, each with its own workers, which keeps memory flat.
	for i, c := range found.skills {
		if found.as == AsPackage {
			ref, snapshot, err = s.saveSnapshot(groupCtx, c.inputs)
		} else if snapshot == nil {
			ref, snapshot, err = s.saveSnapshot(groupCtx, inputsOf(found.whole.Files, "."))
		}
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		contents[i] = stored{As: found.as, Snapshot: ref, Entry: c.snapshotEntry}
		files := snapshot.Files
		group.Go(func() error { return s.project(groupCtx, c, files, &contents[i]) })
	}
	return contents, group.Wait()
}

func (s *Service) saveSnapshot(ctx context.Context, inputs []bundle.Input) (manifest.Bundle, *bundle.Manifest, error) {
	ref, err := s.Folders.Save(ctx, inputs)
	if err != nil {
		return ref, nil, err
	}
	m, err := bundle.Load(ctx, s.Content, ref)
	return ref, m, err
}

// project saves the bundle that a provider sees, from the snapshot's files.
func (s *Service) project(ctx context.Context, c *candidate, snapshot []bundle.File, content *stored) error {
	entry, _ := bundle.FileAt(snapshot, c.snapshotEntry)
	if entry.SHA256 != c.entryDigest {
		return fault.New(fault.Conflict, "%s changed while it was being read; try again", c.entry)
	}
	entry.Path = source.EntryName
	if c.generated != "" {
		digest, err := s.Content.AddBytes(ctx, []byte(c.generated))
		if err != nil {
			return err
		}
		entry = bundle.File{Mode: bundle.ModeFile, Path: source.EntryName, SHA256: digest, Size: int64(len(c.generated))}
	}
	var files []bundle.File
	if content.As == AsPackage {
		files = slices.DeleteFunc(slices.Clone(snapshot), func(file bundle.File) bool { return file.Path == c.snapshotEntry })
	} else if metadata, found := bundle.FileAt(snapshot, path.Join(path.Dir(c.snapshotEntry), openAIMetadata)); found {
		metadata.Path = openAIMetadata
		files = append(files, metadata)
	}
	m, err := bundle.NewManifest(append(files, entry))
	if err == nil {
		content.Bundle, err = bundle.SaveManifest(ctx, s.Content, m)
	}
	return err
}
