package released

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	changelogName     = "CHANGELOG.md"
	unreleasedHeading = "## Unreleased"
	upgradeLabel      = "Upgrade:"
)

// blockStart matches a line that is not indented, such as a list item's first, a heading or a paragraph.
var blockStart = regexp.MustCompile(`^\S`)

// readChangelog finds the changelog in the test's folder or the nearest one above it.
func readChangelog() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; ; dir = filepath.Dir(dir) {
		text, err := os.ReadFile(filepath.Join(dir, changelogName))
		if !errors.Is(err, os.ErrNotExist) || dir == filepath.Dir(dir) {
			return string(text), err
		}
	}
}

// withoutUpgradeStep returns, sorted, the breaks that no unreleased entry with an upgrade step quotes in backticks.
func withoutUpgradeStep(breaks []string, changelog string) []string {
	entries := unreleasedEntries(changelog)
	breaks = slices.DeleteFunc(slices.Clone(breaks), func(broken string) bool {
		return slices.ContainsFunc(entries, func(entry string) bool {
			change, step, _ := strings.Cut(entry, upgradeLabel)
			return strings.Contains(change, "`"+broken+"`") && strings.TrimSpace(step) != ""
		})
	})
	slices.Sort(breaks)
	return breaks
}

// unreleasedEntries returns the list items of the unreleased section, each with its indented lines joined into one.
func unreleasedEntries(changelog string) []string {
	_, section, _ := strings.Cut("\n"+changelog, "\n"+unreleasedHeading+"\n")
	section, _, _ = strings.Cut("\n"+section, "\n## ")
	blocks := []string{""}
	for line := range strings.Lines(section) {
		if blockStart.MatchString(line) {
			blocks = append(blocks, "")
		}
		blocks[len(blocks)-1] += line
	}
	var entries []string
	for _, block := range blocks {
		if strings.HasPrefix(block, "- ") {
			entries = append(entries, strings.Join(strings.Fields(block), " "))
		}
	}
	return entries
}
