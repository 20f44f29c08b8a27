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

// copyPartialClone stands in for a fetch, which a partial clone cannot serve. It copies the objects that the source has.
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

// copyCommits brings commits from a source on this machine, whether or not a ref reaches them.
func (m *mirror) copyCommits(ctx context.Context, commits ...string) error {
	// An old tip that the source has dropped would be an error, or send a partial clone to its remote.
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

// receivePack stores few objects singly and many as a pack, as git's fetch does.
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

// fetchMissing gives the mirror the whole trees of commits. A partial clone fetches from its own remote what it lacks.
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
		// Where trees are missing too, each round shows the next level.
		if err := m.copyObjects(ctx, missing+"\n"); err != nil {
			return fmt.Errorf("%s is a partial clone, and could not get files from its remote: %s", m.source, git.Explain(err))
		}
		previous = missing
	}
	return nil
}
