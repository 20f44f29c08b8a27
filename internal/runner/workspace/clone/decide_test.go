package clone

import (
	"strings"
	"testing"
)

func TestDecide(t *testing.T) {
	edit := change{path: "edit", unstaged: true}
	for name, test := range map[string]struct {
		state               state
		commit, toBranch    bool
		take, leaveOut, say string
	}{
		"on the branch": {state: state{checkedOut: "b", atTip: true, changes: []change{edit}}, commit: true, take: "edit"},
		"another name for its tip": {
			state: state{checkedOut: "side", atTip: true, changes: []change{edit}}, commit: true, toBranch: true, take: "edit",
		},
		"only looking elsewhere": {state: state{checkedOut: "wip"}, commit: true, toBranch: true},
		"editing elsewhere":      {state: state{checkedOut: "wip", changes: []change{edit}}, say: "uncommitted changes on wip"},
		"commits elsewhere":      {state: state{checkedOut: "side", stray: []string{"side"}}, say: "commits on side"},
		"commits left elsewhere": {state: state{checkedOut: "b", atTip: true, stray: []string{"side"}}, commit: true, say: "commits on side"},
		"resolved merge":         {state: state{checkedOut: "b", atTip: true, operation: "merge"}, commit: true},
		"merge elsewhere":        {state: state{checkedOut: "side", operation: "merge"}, say: "A merge is half done"},
		"unresolved merge": {
			state: state{checkedOut: "b", atTip: true, operation: "merge", unresolved: []string{"a"}}, say: "conflicts in a",
		},
		"stopped rebase": {state: state{checkedOut: "b", atTip: true, operation: "rebase"}, say: "git rebase --continue"},
		"stash":          {state: state{checkedOut: "b", atTip: true, stashed: true}, commit: true, say: "stash"},
		"at the limit": {
			state: state{checkedOut: "b", atTip: true, changes: []change{{path: "big", size: MaxFileBytes}}}, commit: true, take: "big",
		},
		"over the limit": {
			state:  state{checkedOut: "b", atTip: true, changes: []change{{path: "big", size: MaxFileBytes + 1}, edit}},
			commit: true, take: "edit", leaveOut: "big", say: "big has 50 MiB",
		},
		"a large file is allowed, but no filter": {
			state: state{
				checkedOut: "b", atTip: true, allowLarge: true, changes: []change{{path: "big", size: 1 << 30}, {path: "key", filter: "crypt"}},
			},
			commit: true, take: "big", leaveOut: "key", say: `filter "crypt"`,
		},
	} {
		test.state.branch = "b"
		p := decide(test.state)
		paths := func(changes []change) (joined string) {
			for _, c := range changes {
				joined += c.path
			}
			return joined
		}
		said := strings.Join(p.problems, "\n")
		if p.commit != test.commit || p.returnToBranch != test.toBranch || paths(p.include) != test.take || paths(p.leaveOut) != test.leaveOut ||
			!strings.Contains(said, test.say) || (said == "") != (test.say == "") {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}
