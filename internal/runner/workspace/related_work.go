package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/workspace/clone"
	"github.com/belay/belay/internal/wire"
)

// relatedWork is the branches of an issue's blockers and sub-issues. Only pushed work is used, because unpushed work
// may be on another runner or contain a secret.
type relatedWork struct {
	members []relatedBranch
	// undelivered names the related issues whose latest work is not in the repository.
	undelivered []string
}

type relatedBranch struct {
	wire.Related
	commit  string
	blocker bool
}

func (m *mirror) findRelatedWork(ctx context.Context, issue wire.Issue) (t relatedWork) {
	note := func(related wire.Related) {
		if related.Undelivered {
			t.undelivered = append(t.undelivered, related.Identifier)
		}
	}
	add := func(all []wire.Related, blocker bool) {
		for _, related := range all {
			note(related)
			// A branch that was deleted without being merged counts as abandoned, and is skipped.
			if commit := m.workOf(ctx, related); commit != "" {
				t.members = append(t.members, relatedBranch{related, commit, blocker})
			}
		}
	}
	if issue.Parent != nil {
		note(*issue.Parent)
	}
	add(issue.Blockers, true)
	add(issue.Children, false)
	return t
}

func (t relatedWork) forClone(throwaway bool) (members []clone.Member) {
	for _, m := range t.members {
		members = append(members, clone.Member{Branch: m.Branch, Commit: m.commit, Merge: m.blocker && !throwaway})
	}
	return members
}

func (t relatedWork) notes(unmerged []string, throwaway bool) (notes []string) {
	var offered []string
	for _, m := range t.members {
		switch {
		case !slices.Contains(unmerged, m.Branch):
		case m.blocker && !throwaway:
			notes = append(notes, fmt.Sprintf("The work of %s, which blocked this task, conflicts with this branch and is not merged. "+
				"Run `git merge %s` and resolve the conflicts.", m.Identifier, m.Branch))
		default:
			offered = append(offered, fmt.Sprintf("- %s: %s", m.Identifier, m.Branch))
		}
	}
	if len(offered) > 0 {
		lead := "These sub-tasks' branches are in your clone, and not yet in your branch. Review each, and `git merge` those that you accept:"
		if throwaway {
			lead = "These related tasks' branches are in your clone, and not in this branch:"
		}
		notes = append(notes, lead+"\n"+strings.Join(offered, "\n"))
	}
	if len(t.undelivered) > 0 {
		notes = append(notes, fmt.Sprintf("The latest work of %s could not be pushed, so your clone does not have it.",
			strings.Join(t.undelivered, ", ")))
	}
	return notes
}
