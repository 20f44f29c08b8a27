package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// gitBlob is a file or a link of a commit.
type gitBlob struct {
	path, id string
	mode     fs.FileMode
	size     int64
}

func (g git) readCommit(ctx context.Context, s *spool) error {
	var blobs []gitBlob
	if err := g.stream(ctx, nil, func(r *bufio.Reader) (err error) {
		blobs, err = listBlobs(r, s.tree)
		return err
	}, "ls-tree", "-r", "-l", "-z", s.tree.Commit); err != nil {
		return err
	}
	var ids bytes.Buffer
	for _, blob := range blobs {
		ids.WriteString(blob.id + "\n")
	}
	return g.stream(ctx, &ids, func(r *bufio.Reader) error {
		for _, blob := range blobs {
			if header, _ := r.ReadString('\n'); header != fmt.Sprintf("%s blob %d\n", blob.id, blob.size) {
				return damaged(fmt.Errorf("git lacks the content of %q", blob.path))
			}
			content := io.LimitReader(r, blob.size)
			var err error
			if isPointer(r, blob.size) && blob.path != "." && !inClutter(blob.path) {
				err = s.tree.insert(blob.path, &node{
					kind: kindFlawed, flaw: "is kept in Git LFS, which an import does not fetch; import a checkout's folder",
				})
			} else {
				err = s.add(ctx, blob.path, blob.mode, content)
			}
			if err != nil {
				return err
			}
			// Skip the rest of the blob, and the newline after it.
			if _, err := io.Copy(io.Discard, io.MultiReader(content, io.LimitReader(r, 1))); err != nil {
				return damaged(err)
			}
		}
		return nil
	}, "cat-file", "--batch")
}

const (
	lfsPointerStart    = "version https://git-lfs.github.com/spec/"
	maxLFSPointerBytes = 1024
)

// isPointer reports whether the next blob in r is a Git LFS pointer, not the file's real content.
func isPointer(r *bufio.Reader, size int64) bool {
	if size < int64(len(lfsPointerStart)) || size > maxLFSPointerBytes {
		return false
	}
	start, _ := r.Peek(len(lfsPointerStart))
	return string(start) == lfsPointerStart
}

var gitModes = map[string]fs.FileMode{"100755": 0o755, "120000": fs.ModeSymlink}

// listBlobs reads the output of ls-tree, and puts submodules straight into the tree.
func listBlobs(r *bufio.Reader, t *Tree) (blobs []gitBlob, err error) {
	var spent budget
	for {
		line, err := r.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			return blobs, nil
		}
		facts, name, _ := strings.Cut(strings.TrimSuffix(string(line), "\x00"), "\t")
		fields := strings.Fields(facts)
		if err != nil || len(fields) != 4 {
			return nil, damaged(errors.New("git cannot list the commit"))
		}
		size, _ := strconv.ParseInt(fields[3], 10, 64) // a submodule has none
		if err := spent.spend(uint64(size)); err != nil {
			return nil, err
		}
		at, err := CleanPath(name)
		switch {
		case err != nil:
			return nil, fault.New(fault.Invalid, "the commit is refused: %w", err)
		case fields[1] == "blob":
			blobs = append(blobs, gitBlob{path: at, id: fields[2], mode: gitModes[fields[0]], size: size})
		case at != ".":
			if err := t.insert(at,
				&node{kind: kindFlawed, flaw: "is a submodule, which an import does not fetch; commit its files, or import it by itself"}); err != nil {
				return nil, err
			}
		}
	}
}
