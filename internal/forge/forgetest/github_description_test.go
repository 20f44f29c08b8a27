package forgetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
)

// complaints collects the errors that would fail a test.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestBreakingGitHubsDescriptionFailsTheTest(t *testing.T) {
	testenv.Slow(t)
	tb := &complaints{TB: t}
	f := GitHub(tb)
	owner := f.User("owner")
	repo := f.Repo(owner, RepoOptions{})
	repo.OpenIssue(owner, "Title", "")
	s := f.standIn()
	routes := s.handler()
	broken := func(status int, change func(object)) http.Handler {
		op := operation{method: http.MethodGet, path: "/user", status: status, handle: func(s *standIn, c *call) (any, error) {
			user, err := s.getUser(c)
			change(user.(object))
			return user, err
		}}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveREST(w, r, op) })
	}
	for _, row := range []struct {
		handler                  http.Handler
		method, path, body, want string
	}{
		{routes, "GET", "/issues?state=all", "", ""},
		{routes, "GET", "/issues?state=every", "", `parameter "state"`},
		{routes, "GET", "/issues?status=all", "", `unknown parameter "status"`},
		{routes, "POST", "/issues/1/comments", `{}`, `property "body" is missing`},
		{routes, "POST", "/pulls/1/reviews", `{"comments": [{"path": "a", "body": "b", "row": 1}]}`, `unknown field "row"`},
		{routes, "GET", "/milestones", "", "no route"},
		{broken(200, func(object) {}), "GET", "", "", ""},
		{broken(200, func(user object) { delete(user, "login") }), "GET", "", "", "response body doesn't match"},
		{broken(200, func(user object) { user["id"] = "one" }), "GET", "", "", "response body doesn't match"},
		{broken(201, func(object) {}), "GET", "", "", "status is not supported"},
	} {
		request := httptest.NewRequest(row.method, f.directURL+restPrefix+"/repos/"+repo.String()+row.path, strings.NewReader(row.body))
		request.Header.Set("Authorization", "Bearer "+owner.Token)
		request.Header.Set("Content-Type", "application/json")
		tb.text = ""
		row.handler.ServeHTTP(httptest.NewRecorder(), request)
		if !strings.Contains(tb.text, row.want) || row.want == "" && tb.text != "" {
			t.Errorf("%s %s: got %q, want %q", row.method, row.path, tb.text, row.want)
		}
	}
}
