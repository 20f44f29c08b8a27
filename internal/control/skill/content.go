package skill

import (
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store/db"
)

const (
	// repositoryLink is the entry in a repository skill's folder through which a run can read the whole source tree.
	repositoryLink = ".repository"
	// openAIMetadata is the path of a metadata file for Codex. Codex looks for it only next to the SKILL.md that it loads,
	// so when a SKILL.md is generated, this file is copied next to it.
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
	var saved *source.Tree
	// Save one snapshot at a time to limit memory use, since each save already runs its own workers.
	for _, i := range inOrderOfSource(found.skills) {
		c := found.skills[i]
		if c.sharedTree == nil || c.sharedTree != saved {
			var err error
			if ref, snapshot, err = s.saveSnapshot(groupCtx, c.inputs); err != nil {
				group.Go(func() error { return err })
				break
			}
			saved = c.sharedTree
		}
		contents[i] = versionContent{As: c.origin.As, Snapshot: ref, Entry: c.snapshotEntry}
		files := snapshot.Files
		group.Go(func() error { return s.saveProviderBundle(groupCtx, c, files, &contents[i]) })
	}
	return contents, group.Wait()
}

// inOrderOfSource returns the skills' indexes, with those of one commit next to each other.
func inOrderOfSource(skills []*candidate) []int {
	order := make([]int, len(skills))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(skills[a].origin.Commit, skills[b].origin.Commit) })
	return order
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
