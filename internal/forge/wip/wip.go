// Package wip reads and writes the title prefix that marks a pull request as a draft, where a forge has no flag for that.
package wip

import "regexp"

// These are Gitea's default prefixes.
var prefix = regexp.MustCompile(`(?i)^(?:(?:WIP:|\[WIP\])\s*)+`)

// Has reports whether a title marks a draft.
func Has(title string) bool { return prefix.MatchString(title) }

// Strip returns a title without the mark.
func Strip(title string) string { return prefix.ReplaceAllString(title, "") }

// Title returns a title that has the mark if and only if draft is set.
func Title(title string, draft bool) string {
	if draft {
		return "WIP: " + Strip(title)
	}
	return Strip(title)
}
