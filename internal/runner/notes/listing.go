package notes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"
)

var errTooLarge = fmt.Errorf("notes are limited to %d MiB and %d files", MaxBytes>>20, MaxFiles)

// listing is a folder's regular files, by path.
type listing map[string]file

type file struct {
	SHA256     string `json:"sha256"`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable,omitempty"`
}

// scan lists a folder's regular files, except the entry file. refused lists the paths that it skipped: those that are
// unreadable, not regular files, not named in UTF-8, or reserved.
func scan(root *os.Root, entry string) (files listing, refused []string, err error) {
	files = listing{}
	var total int64
	err = fs.WalkDir(root.FS(), ".", func(path string, item fs.DirEntry, err error) error {
		if path == entry || path == stagedName || err == nil && item.IsDir() {
			return nil
		}
		var info fs.FileInfo
		if err == nil {
			info, err = item.Info()
		}
		if err != nil || !info.Mode().IsRegular() || !utf8.ValidString(path) || reserved(path, entry) {
			refused = append(refused, path)
			return nil
		}
		total += info.Size()
		if total > MaxBytes || len(files)+len(refused) >= MaxFiles {
			return errTooLarge
		}
		if digest, err := hash(root, path); err != nil {
			refused = append(refused, path)
		} else {
			files[path] = file{SHA256: digest, Size: info.Size(), Executable: info.Mode()&0o100 != 0}
		}
		return nil
	})
	return files, refused, err
}

// reserved reports whether a file at path would clash with the entry file or the staging file, because one would have
// to be a folder for the other to exist.
func reserved(path, entry string) bool {
	return within(path, entry) || within(entry, path) || within(path, stagedName)
}

func within(path, folder string) bool { return strings.HasPrefix(path, folder+"/") }

func hash(root *os.Root, path string) (string, error) {
	content, err := root.Open(path)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)), errors.Join(err, content.Close())
}

// readListing reads a saved listing. A corrupt one, as after a power cut, is treated as empty. That is safe, because a
// merge with an empty base deletes nothing.
func readListing(path string) (files listing, err error) {
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &files) != nil {
		files = nil
	}
	return files, err
}

func (l listing) write(path string) error {
	data, err := json.Marshal(l)
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
