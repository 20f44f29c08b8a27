package connection

import (
	"context"
	"regexp"
	"strconv"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// maxNameBytes is the model vendors' limit of 64 bytes for a tool's name, minus the prefix mcp__belay__ that a provider adds.
const maxNameBytes = 52

var (
	unsafeInName     = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	startsWithLetter = regexp.MustCompile(`^[A-Za-z]`)
)

func prefixOf(name string, config Config) string {
	if config.ToolPrefix != nil {
		return *config.ToolPrefix
	}
	safe := unsafeInName.ReplaceAllString(name, "_")
	return safe[:min(len(safe), 24)] + "__"
}

// exposedName makes a tool name that every provider accepts. A name that had to be changed ends in a hash of the original,
// so it is the same on every machine and whatever the order of the tools.
func exposedName(prefix, tool string, attempt int) string {
	name := prefix + unsafeInName.ReplaceAllString(tool, "_")
	if !startsWithLetter.MatchString(name) {
		name = "t" + name
	}
	if name == prefix+tool && len(name) <= maxNameBytes && attempt == 0 {
		return name
	}
	suffix := "_" + manifest.Digest([]byte(prefix + tool + "\x00" + strconv.Itoa(attempt)))[:8]
	return name[:min(len(name), maxNameBytes-len(suffix))] + suffix
}

// freeName returns the first exposed name that no built-in tool and no other tool of the company has.
func (s *Service) freeName(ctx context.Context, tx *store.Tx, row db.Connection, config Config, tool string) (string, error) {
	for attempt := 0; ; attempt++ {
		name := exposedName(prefixOf(row.Name, config), tool, attempt)
		if _, err := tx.GetExposedTool(ctx, row.CompanyID, name); err != nil && !store.IsNoRows(err) {
			return "", err
		} else if err != nil && !s.Reserved(name) {
			return name, nil
		}
	}
}
