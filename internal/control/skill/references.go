package skill

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/textfile"
)

const (
	// pluginRootVariable is how a plugin's files name the plugin's folder.
	pluginRootVariable = "CLAUDE_PLUGIN_ROOT"
	// maxHops is how far references are followed out of a skill's folder. Skills that link to each other would otherwise each
	// take the whole repository.
	maxHops = 3
)

// mention is a word of a text that may be a path.
type mention struct {
	path string
	line int
}

// mentionsIn returns the words of a file that may be paths. A file that is large, unreadable or not text has none.
func (s *scanResult) mentionsIn(file source.File) []mention {
	mentions, known := s.mentions[file.RealPath]
	if known {
		return mentions
	}
	if data, err := readFile(file.Input, maxEntryBytes); err == nil {
		if text, err := textfile.Decode(file.Path, data); err == nil {
			mentions = findMentions(text)
		}
	}
	s.mentions[file.RealPath] = mentions
	return mentions
}

func findMentions(text string) (mentions []mention) {
	separates := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./%+", r)
	}
	seen, number := map[string]bool{}, 0
	for line := range strings.Lines(strings.ReplaceAll(text, "}/", "/")) { // ${VARIABLE}/path becomes one word
		number++
		line, whole := cutWholePaths(line)
		for _, word := range append(strings.FieldsFunc(line, separates), whole...) {
			if word = strings.TrimRight(word, "."); seen[word] || !strings.ContainsAny(word, "./") || word[0] == '/' {
				continue
			}
			seen[word] = true
			if unescaped, err := url.PathUnescape(word); err == nil {
				word = unescaped
			}
			mentions = append(mentions, mention{path: strings.Clone(word), line: number})
		}
	}
	return mentions
}

var (
	// enclosed matches what brackets or quotes hold together, which may be a path with spaces.
	enclosed = regexp.MustCompile("<[^<>]+>|`[^`]+`|\"[^\"]+\"|\\([^()]+\\)")
	wildcard = regexp.MustCompile(`[\pL\d_.-][\pL\d_./-]*/[\pL\d_.-]*\*[\pL\d_./*-]*`)
)

// cutWholePaths returns the paths of a line that would not survive its being split into words: those with spaces or wildcards.
func cutWholePaths(line string) (rest string, paths []string) {
	if !strings.Contains(line, "/") {
		return line, nil
	}
	for _, found := range enclosed.FindAllString(line, -1) {
		if inner, _, _ := strings.Cut(strings.Trim(found, "<>()`\""), "#"); strings.Contains(inner, " ") && strings.Contains(inner, "/") {
			paths = append(paths, inner)
		}
	}
	if !strings.Contains(line, "*") {
		return line, paths
	}
	rest = wildcard.ReplaceAllStringFunc(line, func(found string) string {
		found = strings.TrimRight(found, ".")
		if bare := strings.TrimRight(found, "*"); !strings.Contains(bare, "*") && path.Ext(bare) != "" && !strings.HasSuffix(bare, ".") {
			return found // the stars after a file's name are Markdown's emphasis
		}
		if strings.HasSuffix(found, ".**") || strings.HasSuffix(found, "**") && !strings.HasSuffix(found, "/**") {
			found = strings.TrimSuffix(found, "**")
		}
		paths = append(paths, found)
		return " "
	})
	return rest, paths
}

// targets returns the paths in the source that a mention in a file of the skill may mean, the likeliest first. explicit is
// true if the mention can only be meant as a path.
func (m mention) targets(file string, skill skillFolder) (paths []string, explicit bool) {
	variable, rest, _ := strings.Cut(m.path, "/")
	switch variable {
	case pluginRootVariable:
		return []string{path.Join(skill.pluginRoot, rest)}, true
	case "CLAUDE_SKILL_DIR", "baseDir":
		return []string{path.Join(skill.dir(), rest)}, true
	}
	paths = []string{path.Join(path.Dir(file), m.path), path.Join(skill.dir(), m.path)}
	if strings.Contains(path.Clean(m.path), "/") { // a bare README.md is more likely the user's than the repository's
		paths = append(paths, path.Join(skill.pluginRoot, m.path), path.Clean(m.path))
	}
	return slices.Compact(paths), variable == ".."
}

// referredFiles returns the files outside a skill's folder that its files refer to, the nearest first.
func (s *scanResult) referredFiles(skill skillFolder) (referred []source.File) {
	seen, from := map[string]bool{}, skill.folder.Files
	for range maxHops {
		start := len(referred)
		for _, file := range from {
			for _, m := range s.mentionsIn(file) {
				for _, found := range s.filesMeantBy(m, file.Path, skill) {
					if !seen[found.Path] && !isWithin(found.Path, skill.dir()) {
						seen[found.Path], referred = true, append(referred, found)
					}
				}
			}
		}
		from = referred[start:]
	}
	return referred
}

// filesMeantBy returns the file or the folder that a mention names. A script or a SKILL.md brings its folder, since it finds
// the files there in ways that cannot be followed. A folder that holds the skill itself is never taken. Only the skill's own
// files can bring another skill, since a file outside may be an index of them all.
func (s *scanResult) filesMeantBy(m mention, in string, skill skillFolder) []source.File {
	paths, explicit := m.targets(in, skill)
	for _, at := range paths {
		file, isFile := s.whole.File(at)
		switch folder := path.Dir(at); {
		case !isWithin(in, skill.dir()) && (isFile && isEntry(at) || explicit && s.tree.Has(path.Join(at, source.EntryName))):
			return nil
		case isFile && (isEntry(at) || isScript(file)) && !isWithin(skill.dir(), folder) && !isWithin(at, skill.dir()):
			return append([]source.File{file}, s.whole.Under(folder).Files...)
		case isFile:
			return []source.File{file}
		case !explicit && !isWithin(in, skill.dir()):
		case strings.Contains(at, "*"):
			if matched := s.filesMatching(at, skill); len(matched) > 0 {
				return matched
			}
		case !isWithin(skill.dir(), at) && len(s.whole.Under(at).Files) > 0:
			return s.whole.Under(at).Files
		}
	}
	return nil
}

// filesMatching returns the files that a path with wildcards names. It does not search a folder that holds the skill in depth,
// which would bring every other skill.
func (s *scanResult) filesMatching(pattern string, skill skillFolder) (matched []source.File) {
	fixed, rest, _ := strings.Cut(pattern, "*")
	folder := path.Dir(fixed + "x")
	if isWithin(skill.dir(), folder) && strings.ContainsAny(rest, "/*") {
		return nil
	}
	wildcards := strings.NewReplacer(`\*\*/`, `(.*/)?`, `\*\*`, `.*`, `\*`, `[^/]*`)
	matcher, err := regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
	if err != nil { // text that is too long to be a path
		return nil
	}
	for _, file := range s.whole.Under(folder).Files {
		if matcher.MatchString(file.Path) {
			matched = append(matched, file)
		}
	}
	return matched
}

// foldersLeftOut returns the folders at the top that a SKILL.md names by one word, as in docs/. They are not taken, since such a
// word more often means a folder of the user's project.
func (s *scanResult) foldersLeftOut(skill skillFolder) (folders []string) {
	for _, m := range s.mentionsIn(skill.entry) {
		name, rest, isFolder := strings.Cut(m.path, "/")
		if isFolder && rest == "" && !isWithin(skill.dir(), name) && len(s.whole.Under(name).Files) > 0 &&
			len(s.filesMeantBy(m, skill.entry.Path, skill)) == 0 {
			folders = append(folders, m.path)
		}
	}
	return folders
}

func isScript(file source.File) bool {
	return file.Executable || slices.Contains([]string{".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb"}, path.Ext(file.Path))
}

// isWithin reports whether at is folder or lies below it.
func isWithin(at, folder string) bool {
	return folder == "." || at == folder || strings.HasPrefix(at, folder+"/")
}
