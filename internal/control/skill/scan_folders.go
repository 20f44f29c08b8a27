package skill

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/source"
)

// readSkillFolders validates each skill, and adds it to s.skills or s.failures. It takes a skill once, however many links lead
// to it or copies there are, but each plugin keeps its own.
func (s *scanResult) readSkillFolders(locations []skillFolder) {
	slices.SortFunc(locations, func(a, b skillFolder) int {
		return cmp.Or(slices.Compare(a.rank(), b.rank()), strings.Compare(a.entry.Path, b.entry.Path))
	})
	seen, alike := map[string]string{}, map[[2]string][]skillFolder{}
	for _, p := range locations {
		if first, again := seen[p.entry.RealPath]; again {
			s.copies[p.entry.Path] = s.copies[p.entry.Path] || first != p.entry.Path
			continue
		}
		seen[p.entry.RealPath] = p.entry.Path
		c, err := s.readSkillFolder(p)
		if err != nil && path.Base(p.entry.Path) != source.EntryName {
			s.warn("%s was not taken for a skill (%v)", p.entry.Path, err)
			continue
		} else if err != nil {
			s.failures = append(s.failures, err)
			continue
		}
		text := [2]string{c.name, c.entryDigest}
		if at := slices.IndexFunc(alike[text], p.isCopyOf); at >= 0 {
			s.copies[c.entry] = true
			s.warn("%s is a copy of %s, and was left out", c.entry, alike[text][at].entry.Path)
			continue
		}
		c.plugin, alike[text], s.skills = p.plugin, append(alike[text], p), append(s.skills, c)
	}
}

func (p skillFolder) isCopyOf(other skillFolder) bool {
	inTwoPlugins := p.plugin != "" && other.plugin != "" && p.pluginRoot != other.pluginRoot
	return !inTwoPlugins && sameFiles(inputsOf(p.folder.Files, p.dir()), inputsOf(other.folder.Files, other.dir()))
}

// rank decides which copy of a skill is imported; the lowest wins. It prefers a real file to a symlink, then fewer hidden
// folders in the path, then a shallower path.
func (p skillFolder) rank() []int {
	linked := 0
	if p.entry.Path != p.entry.RealPath {
		linked = 1
	}
	return []int{linked, strings.Count("/"+p.entry.Path, "/."), strings.Count(p.entry.Path, "/")}
}

// readSkillFolder validates one skill, and chooses the files of its snapshot.
func (s *scanResult) readSkillFolder(p skillFolder) (c *candidate, err error) {
	if err := s.checkFlaws(p); err != nil {
		return nil, err
	}
	name := s.folderName(p.dir())
	var referred []source.File
	if s.origin.As == AsRepository {
		if c, err = readRepositorySkill(p.entry.Input, name); err != nil {
			return nil, err
		}
		if s.shared != nil {
			c.inputs, c.sharedTree = s.shared, s.tree
			return c, nil
		}
		referred = s.referredFiles(p)
		if folders := s.foldersLeftOut(p); len(folders) > 0 {
			c.warn("%s: the repository's %s was left out of the skill; if it is needed, name it by a path that starts with ../",
				c.entry, strings.Join(folders, ", "))
		}
	}
	files, leftOut, err := s.fit(p, referred)
	if err != nil {
		return nil, err
	}
	if s.origin.As == AsRepository {
		c.inputs = inputsOf(files, ".")
	} else if c, err = readPackage(p.entry.Input, name, path.Base(p.entry.Path), inputsOf(files, p.dir())); err != nil {
		return nil, err
	}
	if leftOut != "" {
		c.warn("%s: %s", c.entry, leftOut)
	}
	return c, nil
}
