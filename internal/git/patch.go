package git

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const fileHeaderPrefix = "diff --git "

// FilePatch is one file's part of a patch.
type FilePatch struct {
	// Path is the new one. It is empty if the part has no line of git's that names the file.
	Path string
	// Text is the whole part. Header has its lines that are in no hunk, and Hunks the rest.
	Text, Header, Hunks string
}

// SplitPatch splits what git diff prints, or one file's unified diff, by file. A file that changes its type, as to a symlink,
// is one file, although git prints it as a removal and an addition.
func SplitPatch(patch string) (files []FilePatch) {
	var lastStart string
	for patch != "" {
		part := patch[:lineWithPrefix(patch, fileHeaderPrefix, 1)]
		patch = patch[len(part):]
		start, _, _ := strings.Cut(part, "\n")
		if len(files) == 0 || start != lastStart {
			files = append(files, FilePatch{Path: pathInHeader(start)})
		}
		file, hunks := &files[len(files)-1], lineWithPrefix(part, "@@ ", 0)
		file.Text, file.Header, file.Hunks = file.Text+part, file.Header+part[:hunks], file.Hunks+part[hunks:]
		lastStart = start
	}
	return files
}

// lineWithPrefix returns the offset of the first such line that starts at or after from, or else the text's length.
func lineWithPrefix(text, prefix string, from int) int {
	offset := 0
	for line := range strings.Lines(text) {
		if offset >= from && strings.HasPrefix(line, prefix) {
			break
		}
		offset += len(line)
	}
	return offset
}

func pathInHeader(line string) string {
	names, isHeader := strings.CutPrefix(line, fileHeaderPrefix)
	if !isHeader {
		return ""
	}
	path := names[max(strings.LastIndex(names, " b/"), strings.LastIndex(names, ` "b/`))+1:]
	if unquoted, err := strconv.Unquote(path); err == nil && utf8.ValidString(unquoted) {
		path = unquoted
	}
	return strings.TrimPrefix(strings.Trim(path, `"`), "b/")
}
