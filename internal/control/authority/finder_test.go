package authority

import (
	"testing"

	"github.com/belay/belay/internal/manifest"
)

func TestAToolIsFoundByItsTitle(t *testing.T) {
	var entries []Operation
	for _, tool := range []manifest.ToolDefinition{
		{Name: "hub__pulls_create-request-review_0a1b2c3d", Description: "Request a review of a pull request\n\nAsks someone."},
		{Name: "hub__pulls_create_4e5f6a7b", Description: "Create a pull request\n\nOpens one."},
		{Name: "hub__list_issues", Description: "Returns the open ones."},
	} {
		entries = append(entries, searchEntry(tool))
	}
	for query, want := range map[string]string{"create a pull request": "hub__pulls_create_4e5f6a7b", "list issues": "hub__list_issues"} {
		if got := newIndex(entries).search(query)[0].ID; got != want {
			t.Errorf("%q finds %s first, want %s", query, got, want)
		}
	}
}
