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
	// repositoryLink is the name, inside a repository skill's folder, under which a run finds the whole source tree.
	repositoryLink = ".repository"
	// openAIMetadata is a file that Codex looks for only next to the SKILL.md that it loads, so it is copied next to a
	// generated one.
	openAIMetadata = "agents/openai.yaml"

	concurrentBundleSaves = 8
)

// versionContent is a version's content, as its row stores it in JSON. An import with equal content creates no new version.
type versionContent struct {
	As string `json:"as"`
	// Snapshot holds the files as they were read, and Entry is the path of the SKILL.md in it.
	Snapshot manifest.Bundle `json:"snapshot"`
	Entry    string          `json:"entry"`
	// Bundle is the skill's folder as a provider sees it.
	Bundle manifest.Bundle `json:"bundle"`
}

func decodeContent(row db.SkillVersion) (versionContent, error) {
	return jsonx.Decode[versionContent](row.Content)
}

// Bundles returns the bundles that a version refers to, given the content column of its row.
func Bundles(content string) ([]*manifest.Bundle, error) {
	c, err := jsonx.Decode[versionContent](content)
	return []*manifest.Bundle{&c.Bundle, &c.Snapshot}, err
}

func (c versionContent) repository() *manifest.Bundle {
	if c.As != AsRepository {
		return nil
	}
	return &c.Snapshot
}

// store saves the files of the scanned skills to the blob store, and returns each skill's content.
func (s *Service) store(ctx context.Context, found *scanResult) ([]versionContent, error) {
	contents := make([]versionContent, len(found.skills))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentBundleSaves)
	var snapshot *bundle.Manifest
	var ref manifest.Bundle
	var err error
	// Save one snapshot at a time to limit memory use, since each save already runs its own workers.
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
		contents[i] = versionContent{As: found.as, Snapshot: ref, Entry: c.snapshotEntry}
		files := snapshot.Files
		group.Go(func() error { return s.saveProviderBundle(groupCtx, c, files, &contents[i]) })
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

// saveProviderBundle builds the skill's folder as a provider sees it from the snapshot's files, saves it, and sets content.Bundle.
func (s *Service) saveProviderBundle(ctx context.Context, c *candidate, snapshot []bundle.File, content *versionContent) error {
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
