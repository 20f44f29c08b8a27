package release

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// contents maps each path in a tree to a record of that file: a mark for the file's type, followed by the file's digest or,
// for a symbolic link, its target.
type contents map[string]string

const (
	markFile       = "file "
	markExecutable = "executable "
	markLink       = "link "
	markSpecial    = "special"
)

func (c contents) digest() string {
	hash := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(hash, "%s\x00%s\x00", path, c[path])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

type receipt struct {
	Schema  string   `json:"schema"`
	Release string   `json:"release"`
	Package string   `json:"package,omitempty"`
	Tree    string   `json:"tree"`
	Files   contents `json:"files"`
}

func receiptPath(tree string) string { return tree + ".receipt.json" }

// scan hashes every file of a tree. It follows no links, not even if the tree's root is one.
func (h *hasher) scan(tree string) (contents, error) {
	found := contents{}
	return found, filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		mark, value := markSpecial, ""
		switch {
		case entry.Type().IsRegular():
			var executable bool
			mark = markFile
			if value, executable, err = h.file(path); executable {
				mark = markExecutable
			}
		case entry.Type() == fs.ModeSymlink:
			mark = markLink
			value, err = os.Readlink(path)
		}
		found[strings.TrimPrefix(path, tree+"/")] = mark + value
		return err
	})
}

// seal writes the receipt of a staged part, which lists the digest of each of its files. It also sets part.Tree and
// part.Receipt to the digests of the tree and of the receipt.
func seal(dir, releaseDigest string, part *Part) error {
	tree := filepath.Join(dir, part.Name)
	files, err := new(hasher).scan(tree)
	if err != nil {
		return err
	}
	for path, held := range files {
		if strings.HasPrefix(held, markLink) {
			if target, err := filepath.EvalSymlinks(filepath.Join(tree, path)); err != nil ||
				!proc.Within(target, tree) || strings.HasPrefix(held, markLink+"/") {
				return fault.New(fault.Invalid,
					"%q is a link that leaves the release, so no receipt can cover it; ask its maker to ship the file itself", path)
			}
		}
	}
	part.Tree = files.digest()
	encoded, err := json.MarshalIndent(receipt{"belay.receipt.v1", releaseDigest, part.Package, part.Tree, files}, "", " ")
	if err != nil {
		return err
	}
	part.Receipt = digestOf(encoded)
	return os.WriteFile(receiptPath(tree), encoded, 0o400)
}

// drift is an error that says how the files differ from what was installed.
type drift string

func (d drift) Error() string { return string(d) }

// verify checks a part against its receipt and returns its contents. The error is a drift only if files were changed or removed.
func (h *hasher) verify(dir string, part Part) (contents, error) {
	tree := filepath.Join(dir, part.Name)
	switch digest, _, err := h.file(receiptPath(tree)); {
	case isAltered(err):
		return nil, drift("its receipt is missing")
	case err != nil:
		return nil, err
	case digest != part.Receipt:
		return nil, drift("its receipt was changed")
	}
	files, err := h.scan(tree)
	switch {
	case isAltered(err):
		return nil, drift("its files are missing or unreadable")
	case err != nil:
		return nil, err
	case files.digest() != part.Tree:
		return nil, firstDifference(tree, files)
	}
	return files, nil
}

// isAltered reports whether err means that a file was removed, replaced or made unreadable, as opposed to a transient
// failure such as too many open files.
func isAltered(err error) bool {
	return slices.ContainsFunc([]error{fs.ErrNotExist, fs.ErrPermission, syscall.ENOTDIR, syscall.ELOOP, errNotRegular},
		func(cause error) bool { return errors.Is(err, cause) })
}

func firstDifference(tree string, found contents) drift {
	var installed receipt
	if encoded, err := os.ReadFile(receiptPath(tree)); err == nil && json.Unmarshal(encoded, &installed) == nil {
		for _, path := range slices.Sorted(maps.Keys(installed.Files)) {
			if found[path] == "" {
				return drift(fmt.Sprintf("%q is missing", path))
			} else if found[path] != installed.Files[path] {
				return drift(fmt.Sprintf("%q was changed", path))
			}
		}
		for _, path := range slices.Sorted(maps.Keys(found)) {
			if installed.Files[path] == "" {
				return drift(fmt.Sprintf("%q was added", path))
			}
		}
	}
	return "its files were changed"
}
