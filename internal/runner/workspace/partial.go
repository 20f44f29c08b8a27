package workspace

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
)

// copyPartialClone replaces git fetch when the source is a partial clone, which cannot serve a fetch. It copies the
// source's refs and whichever objects it has.
func (m *mirror) copyPartialClone(ctx context.Context) error {
	theirs, err := m.source.repo().Refs(ctx, "refs/heads/", tagRefs)
	if err != nil {
		return err
	}
	if err := m.readRefs(ctx); err != nil {
		return err
	}
	wanted := map[string]string{}
	for name := range m.refs {
		if strings.HasPrefix(name, sourceRefs) || strings.HasPrefix(name, tagRefs) {
			wanted[name] = ""
		}
	}
	for name, id := range theirs {
		if branch, found := strings.CutPrefix(name, "refs/heads/"); found {
			name = sourceRefs + branch
		}
		if git.IsID(id) {
			wanted[name] = id
		}
	}
	if shallow, err := os.ReadFile(filepath.Join(m.source.gitDir, "shallow")); err == nil {
		if err := os.WriteFile(filepath.Join(m.Dir, "shallow"), shallow, 0o644); err != nil {
			return err
		}
	}
	if err := m.copyCommits(ctx, slices.Collect(maps.Values(wanted))...); err != nil {
		return err
	}
	return m.setRefs(ctx, wanted)
}

// copyCommits copies commits from a local source into the mirror, even if no ref reaches them.
func (m *mirror) copyCommits(ctx context.Context, commits ...string) error {
	// The flags ignore missing objects. An old tip that the source has pruned would otherwise be an error, or make a
	// partial clone fetch from its remote.
	listing, err := m.source.repo().Input(ctx, git.Revisions(commits, m.sourceTips()),
		"rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin")
	if err != nil || listing == "" {
		return err
	}
	return m.copyObjects(ctx, listing+"\n")
}

func (m *mirror) copyObjects(ctx context.Context, listing string) error {
	pack, packer := io.Pipe()
	defer pack.Close()
	go func() {
		packer.CloseWithError(m.source.repo().Stream(ctx, strings.NewReader(listing), packer, "pack-objects", "--quiet", "--stdout"))
	}()
	return m.receivePack(ctx, bufio.NewReader(pack))
}

// receivePack stores a pack in the mirror. Like git fetch, it unpacks a small pack into loose objects.
func (m *mirror) receivePack(ctx context.Context, pack *bufio.Reader) error {
	const headerBytes, few = 12, 100
	header, err := pack.Peek(headerBytes)
	if err != nil {
		return err
	}
	if binary.BigEndian.Uint32(header[8:]) < few {
		return m.Stream(ctx, pack, nil, "unpack-objects", "-q")
	}
	return m.Stream(ctx, pack, nil, "index-pack", "--stdin")
}

// fetchMissing makes sure that the mirror has every tree and blob of the commits. It only has work to do if the source
// is a partial clone, which then fetches the missing objects from its own remote.
func (m *mirror) fetchMissing(ctx context.Context, commits []string) error {
	for previous := ""; m.source.isPartial(); {
		listing, err := m.Input(ctx, git.Revisions(commits, nil),
			"rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", "--stdin")
		missing := strings.ReplaceAll(listing, "?", "")
		switch {
		case err != nil || missing == "":
			return err
		case missing == previous:
			return errors.New("the partial clone's remote did not send every file")
		}
		// If trees are missing too, each iteration reveals the next level of missing objects.
		if err := m.copyObjects(ctx, missing+"\n"); err != nil {
			return fmt.Errorf("%s is a partial clone, and could not get files from its remote: %s", m.source, git.Explain(err))
		}
		previous = missing
	}
	return nil
}
