package skill

import (
	"net/url"
	"path"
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
		for word := range strings.FieldsFuncSeq(line, separates) {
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

// targets returns the paths in the source that a mention in a file of the skill may mean, the likeliest first. explicit is
// true if the mention can only be meant as a path.
func (m mention) targets(file string, skill skillFolder) (paths []string, explicit bool) {
	variable, rest, _ := strings.Cut(m.path, "/")
	switch {
	case variable == pluginRootVariable:
		return []string{path.Join(skill.pluginRoot, rest)}, true
	case variable == "CLAUDE_SKILL_DIR" || variable == "baseDir":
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
		case explicit && !isWithin(skill.dir(), at) && len(s.whole.Under(at).Files) > 0:
			return s.whole.Under(at).Files
		}
	}
	return nil
}

func isScript(file source.File) bool {
	return file.Executable || slices.Contains([]string{".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb"}, path.Ext(file.Path))
}

// isWithin reports whether at is folder or lies below it.
func isWithin(at, folder string) bool {
	return folder == "." || at == folder || strings.HasPrefix(at, folder+"/")
}
