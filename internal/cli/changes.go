package cli

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/control/diff"
)

// changes prints each change with its patch. The prefix goes before each path.
func (p *printer) changes(prefix string, changes []diff.Change) {
	for _, change := range changes {
		p.styled(bold, "%s", strings.TrimSpace(fmt.Sprintf("%s %s  %s", change.Status, oneLine(prefix+change.Path), summaryOf(change))))
		for line := range strings.Lines(change.Patch) {
			p.styled(map[byte]style{'+': green, '-': red, '@': cyan}[line[0]], "%s", strings.TrimSuffix(line, "\n"))
		}
	}
}

func summaryOf(change diff.Change) string {
	var notes []string
	if change.Patch != "" {
		notes = append(notes, fmt.Sprintf("+%d -%d", change.LinesAdded, change.LinesRemoved))
	}
	if change.Omitted != "" {
		notes = append(notes, strings.ReplaceAll(change.Omitted, "_", " "))
	}
	if change.Executable != nil {
		note := "no longer executable"
		if *change.Executable {
			note = "now executable"
		}
		notes = append(notes, note)
	}
	return strings.Join(notes, ", ")
}
