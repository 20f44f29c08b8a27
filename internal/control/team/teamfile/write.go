package teamfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// Write writes an exported team into dir, and never outside it. Unless force is set, it writes nothing if an existing file
// is in the way. That is either a file with different content, or an extra file in one of the team's folders, which an apply
// would pick up. With force, the first kind is replaced and the second is removed.
func Write(dir string, files Files, force bool) error {
	for _, file := range files {
		if clean, err := bundle.CleanPath(file.Path); err != nil || clean != file.Path {
			return fault.New(fault.Invalid, "the export has the path %.200q, which is not a plain relative one; nothing was written", file.Path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	strays := extraFiles(root, files)
	inTheWay := slices.Clone(strays)
	for _, file := range files {
		if _, err := root.Lstat(file.Path); !errors.Is(err, fs.ErrNotExist) && !isUpToDate(root, file) {
			inTheWay = append(inTheWay, file.Path)
		}
	}
	slices.Sort(inTheWay)
	if len(inTheWay) > 0 && !force {
		return fault.New(fault.Conflict,
			"the export would replace or remove %d of the files in %s (%s), so nothing was written; name another folder, or add --force",
			len(inTheWay), dir, strings.Join(inTheWay[:min(len(inTheWay), 5)], ", "))
	}
	for _, stray := range strays {
		if err := root.Remove(stray); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, file := range files {
		if err := Put(root, file); err != nil {
			return err
		}
	}
	return nil
}

// extraFiles lists the existing files in the team's folders that an apply would read, but that are not part of the export.
func extraFiles(root *os.Root, files Files) (strays []string) {
	known := map[string]bool{}
	for _, file := range files {
		known[file.Path] = true
	}
	team, _ := files.Get(Name)
	for _, p := range Parse(Name, []byte(team.Content())).Paths {
		// Ignore errors. A folder that cannot be listed either does not exist, or causes an error later when it is written.
		_ = fs.WalkDir(root.FS(), p.Path, func(at string, entry fs.DirEntry, err error) error {
			if err != nil || at == p.Path {
				return nil
			}
			unread := p.Kind == SourceFolder && source.IsIgnored(entry) ||
				p.Kind == InstructionFolder && slices.Contains(org.IgnoredNames(), entry.Name())
			if unread && entry.IsDir() {
				return fs.SkipDir
			}
			if !unread && !entry.IsDir() && !known[at] {
				known[at], strays = true, append(strays, at)
			}
			return nil
		})
	}
	return strays
}

func isUpToDate(root *os.Root, file File) bool {
	info, err := root.Lstat(file.Path)
	if err != nil || !info.Mode().IsRegular() || (info.Mode()&0o100 != 0) != file.Executable {
		return false
	}
	content, err := root.ReadFile(file.Path)
	return err == nil && string(content) == file.Content()
}

// Put writes a file atomically. It does not touch a file that already has the right content and executable bit.
func Put(root *os.Root, file File) error {
	if isUpToDate(root, file) {
		return nil
	}
	mode, draft := fs.FileMode(0o644), path.Join(path.Dir(file.Path), ".belay-"+rand.Text())
	if file.Executable {
		mode = 0o755
	}
	err := root.MkdirAll(path.Dir(file.Path), 0o755)
	if err == nil {
		err = root.WriteFile(draft, []byte(file.Content()), mode)
	}
	if err == nil {
		err = root.Rename(draft, file.Path)
	}
	if err != nil {
		_ = root.Remove(draft) // it may never have been made
	}
	return err
}
