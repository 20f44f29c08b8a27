package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/bundle"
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
	blobs, err := g.deferLargeBlobs(ctx, blobs, s.tree)
	if err != nil {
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
			if err := s.tree.warnOfClash(err); err != nil {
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

// deferLargeBlobs adds the files that are not worth unpacking to t, to be read from git only if they are opened: those that no
// bundle can hold, and the largest of a commit that is over MaxUnpackedBytes. It returns the others.
func (g git) deferLargeBlobs(ctx context.Context, blobs []gitBlob, t *Tree) (unpack []gitBlob, err error) {
	ctx = context.WithoutCancel(ctx) // the files are opened after the fetch has ended
	largest := largestToUnpack(blobs)
	for _, blob := range blobs {
		if inClutter(blob.path) || blob.path == "." {
			continue
		}
		if blob.size <= largest || blob.mode == fs.ModeSymlink {
			unpack = append(unpack, blob)
			continue
		}
		file := bundle.Input{Executable: blob.mode&0o100 != 0, Size: blob.size, Open: func() (io.ReadCloser, error) {
			content, err := g.command(ctx, "cat-file", "blob", blob.id).Output()
			if err != nil {
				return nil, damaged(err)
			}
			return io.NopCloser(bytes.NewReader(content)), nil
		}}
		if err := t.warnOfClash(t.insert(blob.path, &node{kind: kindFile, file: file})); err != nil {
			return nil, err
		}
	}
	return unpack, nil
}

// largestToUnpack returns the size up to which all files together stay within MaxUnpackedBytes. It always covers a Git LFS
// pointer, which is known by its content.
func largestToUnpack(blobs []gitBlob) int64 {
	var total int64
	for _, blob := range slices.SortedFunc(slices.Values(blobs), func(a, b gitBlob) int { return cmp.Compare(a.size, b.size) }) {
		total += blob.size
		if total > MaxUnpackedBytes {
			return min(max(blob.size-1, maxLFSPointerBytes), bundle.MaxBytes)
		}
	}
	return bundle.MaxBytes
}

// warnOfClash turns insert's refusal of one path into a warning. A commit has such a path if a name holds a backslash.
func (t *Tree) warnOfClash(err error) error {
	if _, clashes := errors.AsType[pathClash](err); clashes {
		t.Warnings = append(t.Warnings, err.Error())
		return nil
	}
	return err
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

// listBlobs parses the output of git ls-tree and returns the files and links. Submodules have no content to read, so it adds
// them to t directly.
func listBlobs(r *bufio.Reader, t *Tree) (blobs []gitBlob, err error) {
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
		size, _ := strconv.ParseInt(fields[3], 10, 64) // a submodule has no size
		at, err := CleanPath(name)
		switch {
		case len(blobs) == maxNodes:
			return nil, errTooManyNodes
		case err != nil:
			err = t.insert(printablePath(name), &node{kind: kindFlawed, flaw: "has a name that some file systems refuse; rename it"})
		case fields[1] == "blob":
			blobs = append(blobs, gitBlob{path: at, id: fields[2], mode: gitModes[fields[0]], size: size})
		case at != ".":
			err = t.insert(at,
				&node{kind: kindFlawed, flaw: "is a submodule, which an import does not fetch; commit its files, or import it by itself"})
		}
		if err := t.warnOfClash(err); err != nil {
			return nil, err
		}
	}
}

// printablePath returns a path at which to report a file whose own path is not valid.
func printablePath(written string) string {
	names := strings.Split(written, "/")
	for i, name := range names {
		if clean, err := bundle.CleanPath(name); err != nil || clean != name {
			names[i] = fmt.Sprintf(`"%.50s"`, strings.ReplaceAll(strings.ToValidUTF8(name, "\uFFFD"), `\`, "\uFFFD"))
		}
	}
	return strings.Join(names, "/")
}
