package codex

import (
	"fmt"
	"strings"
)

// tomlString quotes any text as a TOML basic string. Go's own quoting has escapes that TOML lacks.
func tomlString(text string) string {
	quoted := []byte{'"'}
	for _, r := range text {
		if r < ' ' || r == 0x7f || r == '"' || r == '\\' {
			quoted = fmt.Appendf(quoted, `\u%04X`, r)
		} else {
			quoted = append(quoted, string(r)...)
		}
	}
	return string(append(quoted, '"'))
}

func tomlStrings(texts ...string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = tomlString(text)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
