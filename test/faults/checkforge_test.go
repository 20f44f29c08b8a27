//go:build integration && linux

package faults

import (
	"regexp"
	"strings"

	"github.com/belay/belay/internal/forge"
)

var markerPattern = regexp.MustCompile(regexp.QuoteMeta(forge.MarkerPrefix) + `\S+ -->`)

// checkForge checks that no write to the forge happened twice: by the requests that it carried out, and by what it now shows.
func (c *campaign) checkForge(b database) {
	g := c.forge
	// An edit or a status may return to an earlier value, so it is a repeat only if nothing else was written there meanwhile.
	last := map[string]string{}
	for _, write := range g.writes {
		place := write.Method + " " + write.Path
		if last[place] == string(write.Body) {
			c.violated("forge once", "%s was carried out twice with %.300s", place, write.Body)
		}
		last[place] = string(write.Body)
	}
	seen := map[string]bool{}
	once := func(what ...string) {
		key := markerPattern.ReplaceAllString(strings.Join(what, " "), "")
		if seen[key] {
			c.violated("forge once", "the forge has twice: %.300s", key)
		}
		seen[key] = true
	}
	all, err := g.repo.Observer().Updated(c.ctx, g.repo.Repo, c.began.AddDate(0, 0, -1))
	c.need(err)
	for _, item := range all {
		on := g.repo.Issue(item.Number)
		for _, comment := range on.Comments() {
			once(item.URL, "the comment", comment.Body)
		}
		if !item.IsPull {
			continue
		}
		once("a pull request for", strings.TrimSpace(strings.TrimPrefix(item.Title, "WIP:")))
		for _, review := range on.Reviews() {
			for _, comment := range review.Lines {
				once(item.URL, "the line comment", comment.Body)
			}
		}
	}
	b.forbid("once", `SELECT 'the forge''s issue ' || title || ' started several tasks' FROM issues GROUP BY title HAVING COUNT(*) > 1`)
}
