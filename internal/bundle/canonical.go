package bundle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// canonical returns the manifest as RFC 8785 JSON. It is written by hand because the general encoder would take as long as
// unpacking the files. A test checks that the two agree.
func (m *Manifest) canonical() []byte {
	out := fmt.Appendf(nil, `{"digest":"%s","fileCount":%d,"files":`, m.Digest, m.FileCount)
	out = appendFiles(out, m.Files)
	return fmt.Appendf(out, `,"schema":"%s","totalBytes":%d}`, m.Schema, m.TotalBytes)
}

func appendFiles(out []byte, files []File) []byte {
	const usualEntryBytes = 160
	out = append(slices.Grow(out, usualEntryBytes*len(files)), '[')
	for i, file := range files {
		if i > 0 {
			out = append(out, ',')
		}
		out = strconv.AppendUint(append(out, `{"mode":`...), uint64(file.Mode), 10)
		out = appendEscaped(append(out, `,"path":"`...), file.Path)
		out = append(append(out, `","sha256":"`...), file.SHA256...)
		out = strconv.AppendInt(append(out, `","size":`...), file.Size, 10)
		out = append(out, '}')
	}
	return append(out, ']')
}

func appendEscaped(out []byte, text string) []byte {
	const escaped, escapes = "\"\\\b\t\n\f\r", `"\btnfr`
	for _, b := range []byte(text) {
		if b >= ' ' && b != '"' && b != '\\' {
			out = append(out, b)
		} else if i := strings.IndexByte(escaped, b); i >= 0 {
			out = append(out, '\\', escapes[i])
		} else {
			out = fmt.Appendf(out, `\u%04x`, b)
		}
	}
	return out
}
