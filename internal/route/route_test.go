package route

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
)

func TestAtEscapesEachParameter(t *testing.T) {
	document := Get[None]("/api/issues/{id}/documents/{key}")
	for _, c := range []struct{ id, key, want string }{
		{"EX-1", "plan.md", "/api/issues/EX-1/documents/plan.md"},
		{"a/b", "../c", "/api/issues/a%2Fb/documents/..%2Fc"},
		{"a?b", "c#d", "/api/issues/a%3Fb/documents/c%23d"},
		{"a b", "%2F", "/api/issues/a%20b/documents/%252F"},
		{"{key}", "é", "/api/issues/%7Bkey%7D/documents/%C3%A9"},
	} {
		if got := document.At(c.id, c.key); got.URL() != c.want || got.Method != "GET" {
			t.Errorf("At(%q, %q) = %s %s, want GET %s", c.id, c.key, got.Method, got.URL(), c.want)
		}
	}
}

func TestAtPanicsOnAWrongNumberOfParameters(t *testing.T) {
	for name, params := range map[string][]string{"none": nil, "too few": {"a"}, "too many": {"a", "b", "c"}} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "GET /{id}/{key} takes 2 parameters") {
					t.Errorf("recovered %q, want a panic that names the route and its number of parameters", got)
				}
			}()
			Get[None]("/{id}/{key}").At(params...)
		})
	}
}

func TestWhatAPatternSaysOfItsParameters(t *testing.T) {
	for _, c := range []struct {
		pattern   string
		params    []string
		inCompany bool
	}{
		{"/api/companies", nil, false},
		{"/api/companies/{companyId}/issues", []string{"companyId"}, true},
		{"/api/issues/{id}/documents/{key}", []string{"id", "key"}, false},
	} {
		if o := (Operation{Pattern: c.pattern}); !slices.Equal(o.Params(), c.params) || o.InCompany() != c.inCompany {
			t.Errorf("%s: got %q and %t, want %q and %t", c.pattern, o.Params(), o.InCompany(), c.params, c.inCompany)
		}
	}
}

type thingQuery struct {
	control.PageRequest
	Text     string   `query:"q"`
	Colors   []string `query:"color"`
	All      bool     `query:"all"`
	Untagged string
}

var listThings = ListBy[thingQuery, string]("/things")

func TestWhereWritesTheFieldsThatAreSet(t *testing.T) {
	for _, c := range []struct {
		query thingQuery
		want  string
	}{
		{thingQuery{}, "/things"},
		{thingQuery{Untagged: "x", Colors: []string{}}, "/things"},
		{thingQuery{Text: "a&b=c d"}, "/things?q=a%26b%3Dc+d"},
		{thingQuery{Colors: []string{"red", "blue"}}, "/things?color=red%2Cblue"},
		{thingQuery{All: true, PageRequest: control.PageRequest{Limit: 5}}, "/things?all=true&limit=5"},
	} {
		if got := listThings.Where(c.query).At().URL(); got != c.want {
			t.Errorf("Where(%+v) = %s, want %s", c.query, got, c.want)
		}
	}
}

func TestPageKeepsTheRestOfTheQuery(t *testing.T) {
	first := listThings.Where(thingQuery{Text: "x", PageRequest: control.PageRequest{Limit: 5}}).At()
	for page, want := range map[control.PageRequest]string{
		{}:                        "/things?limit=5&q=x",
		{Cursor: "abc"}:           "/things?cursor=abc&limit=5&q=x",
		{Limit: 9, Cursor: "def"}: "/things?cursor=def&limit=9&q=x",
	} {
		if got := Page(first, page).URL(); got != want {
			t.Errorf("Page(%+v) = %s, want %s", page, got, want)
		}
	}
	if got := first.URL(); got != "/things?limit=5&q=x" {
		t.Errorf("paging changed the first request to %s", got)
	}
	if got := Page(listThings.At(), control.PageRequest{Limit: 2}).URL(); got != "/things?limit=2" {
		t.Errorf("a page of a list with no query is %s", got)
	}
}

func TestWhereWritesAFieldThatHasTheNameOfItsEmbeddedStruct(t *testing.T) {
	query := PinnedFileQuery{Part: run.Part{Part: "skill", Skill: "knots"}, Path: "SKILL.md"}
	if got, want := encodeQuery(query).Encode(), "part=skill&path=SKILL.md&skill=knots"; got != want {
		t.Errorf("the query is %s, want %s", got, want)
	}
}
