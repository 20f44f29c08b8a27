package connection

import (
	"testing"

	"github.com/belay/belay/internal/store/db"
)

func TestWhichGrantsGiveATool(t *testing.T) {
	type grants = []db.ListGrantsRow
	all := db.ListGrantsRow{Effect: Include, ConnectionID: "docs"}
	notSearch := db.ListGrantsRow{Effect: Exclude, ConnectionID: "docs", Tool: "search"}
	for name, c := range map[string]struct {
		grants grants
		want   bool
	}{
		"no grants":                      {nil, false},
		"the whole connection":           {grants{all}, true},
		"another connection":             {grants{{Effect: Include, ConnectionID: "mail"}}, false},
		"by its own name":                {grants{{Effect: Include, ConnectionID: "docs", Tool: "search"}}, true},
		"by its prefixed name":           {grants{{Effect: Include, ConnectionID: "docs", Tool: "docs__s*"}}, true},
		"another tool":                   {grants{{Effect: Include, ConnectionID: "docs", Tool: "fetch"}}, false},
		"by its risk":                    {grants{{Effect: Include, ConnectionID: "docs", Risk: "read"}}, true},
		"its name with a higher risk":    {grants{{Effect: Include, ConnectionID: "docs", Tool: "search", Risk: "write"}}, false},
		"excluded after":                 {grants{all, notSearch}, false},
		"excluded before":                {grants{notSearch, all}, false},
		"another risk is excluded":       {grants{all, {Effect: Exclude, ConnectionID: "docs", Risk: "destructive"}}, true},
		"another connection is excluded": {grants{all, {Effect: Exclude, ConnectionID: "mail"}}, true},
		"nothing but an exclusion":       {grants{{Effect: Exclude, ConnectionID: "docs", Tool: "fetch"}}, false},
	} {
		if got := granted(c.grants, "docs", "search", "docs__search", "read"); got != c.want {
			t.Errorf("%s: granted = %t, want %t", name, got, c.want)
		}
	}
}
