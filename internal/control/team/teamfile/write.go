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

// Write lays out an exported team in a folder, and nothing outside it. It writes nothing if a file
// is in the way, unless force is set: one with other content, or one that an apply would add to a
// folder of the team. Force replaces the first kind and removes the second.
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
	strays := straysOf(root, files)
	inTheWay := slices.Clone(strays)
	for _, file := range files {
		if _, err := root.Lstat(file.Path); !errors.Is(err, fs.ErrNotExist) && !holds(root, file) {
			inTheWay = append(inTheWay, file.Path)
		}
	}
	if slices.Sort(inTheWay); len(inTheWay) > 0 && !force {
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

func straysOf(root *os.Root, files Files) (strays []string) {
	known := map[string]bool{}
	for _, file := range files {
		known[file.Path] = true
	}
	team, _ := files.Get(Name)
	for _, p := range Parse(Name, []byte(team.Content())).Paths {
		// What cannot be listed is not there, or fails when it is written.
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

func holds(root *os.Root, file File) bool {
	info, err := root.Lstat(file.Path)
	if err != nil || !info.Mode().IsRegular() || (info.Mode()&0o100 != 0) != file.Executable {
		return false
	}
	content, err := root.ReadFile(file.Path)
	return err == nil && string(content) == file.Content()
}

// Put writes a file whole or not at all, and leaves one alone that is right already.
func Put(root *os.Root, file File) error {
	if holds(root, file) {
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
