package asset

import (
	"cmp"
	"mime"
	"net/http"
	"path"
	"strings"
	"unicode"
)

const (
	maxNameBytes      = 255
	maxExtensionBytes = 16
	maxTypeBytes      = 255
	sniffBytes        = 512
)

// SafeName returns a file name that is safe to save on any system. It has no directory part, no leading dot and no invisible
// characters, such as the right-to-left override that can disguise an extension.
func SafeName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || r == unicode.ReplacementChar || strings.ContainsRune(`"*:<>?|`, r) {
			return '_'
		}
		return r
	}, name)
	if len(name) > maxNameBytes {
		extension := path.Ext(name)
		if len(extension) > maxExtensionBytes {
			extension = ""
		}
		name = strings.ToValidUTF8(name[:maxNameBytes-len(extension)], "") + extension
	}
	return cmp.Or(strings.TrimFunc(name, func(r rune) bool { return r == '.' || unicode.IsSpace(r) }), "file")
}

// textTypes maps extensions to the types that content sniffing cannot distinguish from plain text. The host's MIME table is
// not used, since it differs between servers.
var textTypes = map[string]string{
	".json": "application/json", ".md": "text/markdown; charset=utf-8", ".csv": "text/csv; charset=utf-8", ".svg": "image/svg+xml",
}

// ContentType is the declared type if it is well formed, and otherwise what the name and the first bytes suggest.
func ContentType(declared, name string, head []byte) string {
	if kind, params, err := mime.ParseMediaType(declared); err == nil && strings.Contains(kind, "/") {
		if clean := mime.FormatMediaType(kind, params); clean != "" && len(clean) <= maxTypeBytes {
			return clean
		}
	}
	sniffed := http.DetectContentType(head)
	if strings.HasPrefix(sniffed, "text/") {
		return cmp.Or(textTypes[strings.ToLower(path.Ext(name))], sniffed)
	}
	return sniffed
}
