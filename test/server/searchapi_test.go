package server_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestSearchPutsTheOperationThatIsMeantFirst(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		_, p := s.Company("Acme").PuppetAgent("Ada", nil).Start("Work", nil)
		search := func(query string) servertest.Reply { return p.Call("search_api", M{"query": query}).OK() }
		for query, want := range map[string]string{
			"list projects":           "GET /api/companies/{companyId}/projects",
			"create a task":           "POST /api/companies/{companyId}/issues",
			"show me all tickets":     "GET /api/companies/{companyId}/issues",
			"change the billing code": "PATCH /api/issues/{id}",
			"rename a repo":           "PATCH /api/projects/{id}",
			"add a comment":           "POST /api/issues/{id}/comments",
			"how much have we spent":  "GET /api/companies/{companyId}/usage",
			"list budgets":            "GET /api/companies/{companyId}/budgets",
			"inbox":                   "GET /api/companies/{companyId}/inbox",
			"audit trail":             "GET /api/companies/{companyId}/activity",
			"GET /api/projects/{id}":  "GET /api/projects/{id}",
		} {
			if got := search(query).Text("results.0.operationId"); got != want {
				t.Errorf("%q finds %q first, want %q", query, got, want)
			}
		}
		search("add a comment").At("results.0").Has(M{
			"callPolicy": "write", "dedicatedTool": "report_progress",
			"requestBody.required": []string{"body"}, "response.properties.body.type": "string",
			"parameters": []M{{"name": "id", "in": "path", "required": true, "schema": M{"type": "string"}}},
		})
		search("list projects").At("results.0.parameters").Pluck("name").Are("limit", "cursor")
		search("xylophone").Is(M{"results": []M{}, "total": 0, "nextCursor": nil})
	})
}

func TestSearchPagesThroughEveryMatchWithinTheInlineLimit(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		_, p := s.Company("Acme").PuppetAgent("Ada", nil).Start("Work", nil)
		// The response includes the call id, and an id made of quotes is the longest possible once it is JSON-encoded.
		callID := strings.Repeat(`"`, 255)
		for _, query := range []string{"agent", "create update agent issue run", "list get create update delete"} {
			seen, total := map[string]bool{}, 0
			for cursor, more := "", true; more; more = cursor != "" {
				page := p.CallWithID(callID, "search_api", M{"query": query, "limit": 10, "cursor": cursor}).OK()
				results := page.At("results").Items()
				if size := len(page.Body) + len(servertest.Encode(M{"operationId": "search_api", "callId": callID, "result": 0})); size > 24<<10 ||
					len(results) == 0 || len(results) > 10 {
					t.Fatalf("%q: a page has %d results in %d bytes", query, len(results), size)
				}
				wantAbsent(t, "a page", string(page.Body), "$ref")
				for _, result := range results {
					if seen[result.Text("operationId")] {
						t.Fatalf("%q finds %s twice", query, result.Text("operationId"))
					}
					seen[result.Text("operationId")] = true
				}
				cursor, total = page.Text("nextCursor"), page.Int("total")
			}
			if len(seen) != total || total <= 10 {
				t.Errorf("%q: the pages hold %d of %d", query, len(seen), total)
			}
		}
	})
}
