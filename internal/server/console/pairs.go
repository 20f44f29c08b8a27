package console

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/jsonx"
)

const pairsHint = "One on each line, as NAME=text, or NAME=secret:KEY for a secret."

// pairsText formats variables for a control of the kind asPairs. It quotes a value that console.js would otherwise misread.
func pairsText(values map[string]org.EnvValue) string {
	var lines []string
	for _, name := range sortedKeys(values) {
		text := values[name].Text
		switch {
		case values[name].Secret != "":
			text = "secret:" + values[name].Secret
		case strings.HasPrefix(text, "secret:") || text != strings.TrimSpace(text) || strings.ContainsAny(text, "\"\r\n\x00\ufeff"):
			text = jsonx.Encode(text)
		}
		lines = append(lines, name+"="+text)
	}
	return strings.Join(lines, "\n")
}

func labelsText(labels map[string]string) string {
	values := map[string]org.EnvValue{}
	for name, text := range labels {
		values[name] = org.EnvValue{Text: text}
	}
	return pairsText(values)
}

func sortedKeys[T any](values map[string]T) []string { return slices.Sorted(maps.Keys(values)) }
