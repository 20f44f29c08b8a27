package git

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
)

// MaxPointerBytes is the maximum size of a Git LFS pointer file.
const MaxPointerBytes = 1024

var lfsPointer = regexp.MustCompile(`\Aversion https://git-lfs\.github\.com/spec/v1\n(?:.*\n)*oid sha256:([0-9a-f]{64})\n`)

// HasLFS reports whether Git LFS is installed.
func HasLFS() bool {
	_, err := exec.LookPath("git-lfs")
	return err == nil
}

// LFSObjectPath returns an LFS object's path, relative to a repository's lfs folder.
func LFSObjectPath(oid string) string { return filepath.Join("objects", oid[:2], oid[2:4], oid) }

// LFSPointers finds the LFS pointers among the given git objects, and maps each pointer's id to its LFS object id.
func (r Repo) LFSPointers(ctx context.Context, ids []string) (map[string]string, error) {
	objects, err := r.Objects(ctx, ids)
	if err != nil {
		return nil, err
	}
	var small []string
	for id, object := range objects {
		if object.Type == "blob" && object.Size <= MaxPointerBytes {
			small = append(small, id)
		}
	}
	pointers := map[string]string{}
	return pointers, r.ReadObjects(ctx, small, func(object Object, content io.Reader) error {
		text, err := io.ReadAll(content)
		if match := lfsPointer.FindSubmatch(text); match != nil {
			pointers[object.ID] = string(match[1])
		}
		return err
	})
}
