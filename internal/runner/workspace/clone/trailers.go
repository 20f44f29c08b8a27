package clone

import (
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// signatureHeader matches a commit's signature, for either hash function, with its continuation lines.
var signatureHeader = regexp.MustCompile(`\ngpgsig(-sha256)? .*(\n .*)*`)

// addTrailers rewrites the commits that the agent made itself in this run, to add Belay's trailers. Their trees do not change.
func (c *clone) addTrailers() {
	started, err := os.Stat(startMark)
	if err != nil {
		return
	}
	tip, renamed := c.tip(), map[string]string{}
	for _, id := range c.newCommits(tip, c.Kept) {
		if object, changed := rewriteCommit(c.git("cat-file", "commit", id)+"\n", renamed, started.ModTime().Unix(), c.withTrailers); changed {
			renamed[id] = c.input(object, "hash-object", "-t", "commit", "-w", "--stdin")
		}
	}
	if renamed[tip] != "" {
		c.git("update-ref", "-m", "belay: add trailers", c.ref(), renamed[tip], tip)
	}
}

// rewriteCommit replaces a commit object's renamed parents. If the commit was authored at or after the Unix time since, and names
// no run, its message goes through withTrailers. A changed commit loses its signature, as in a rebase.
func rewriteCommit(object string, renamed map[string]string, since int64, withTrailers func(string) string) (_ string, changed bool) {
	header, message, _ := strings.Cut(object, "\n\n")
	lines := strings.Split(header, "\n")
	for i, line := range lines {
		switch key, value, _ := strings.Cut(line, " "); {
		case key == "parent" && renamed[value] != "":
			lines[i], changed = "parent "+renamed[value], true
		case key == "author" && authoredAt(value) >= since && !strings.Contains(message, "\n"+wire.RunTrailer+": "):
			// The date check skips rebased and cherry-picked commits, which keep an older author date and may be
			// someone else's.
			message, changed = withTrailers(message), true
		}
	}
	if !changed {
		return object, false
	}
	return signatureHeader.ReplaceAllString(strings.Join(lines, "\n"), "") + "\n\n" + message, true
}

// newCommits lists the commits of tip that the repository lacks, parents first.
func (c *clone) newCommits(tip string, excluded ...string) []string {
	revisions := git.Revisions([]string{tip}, append(excluded, c.Known...))
	return strings.Fields(c.input(revisions, "rev-list", "--reverse", "--topo-order", "--ignore-missing", "--stdin"))
}

// authoredAt reads the time of "NAME <EMAIL> SECONDS ZONE".
func authoredAt(author string) int64 {
	fields := strings.Fields(author)
	if len(fields) < 2 {
		return 0
	}
	seconds, _ := strconv.ParseInt(fields[len(fields)-2], 10, 64) // 0 is older than any run
	return seconds
}

func (c *clone) withTrailers(message string) string {
	args := []string{"interpret-trailers", "--no-divider", "--if-exists=addIfDifferent"}
	for trailer := range strings.Lines(c.Trailers) {
		args = append(args, "--trailer", strings.TrimSpace(trailer))
	}
	return c.input(message, args...) + "\n"
}
