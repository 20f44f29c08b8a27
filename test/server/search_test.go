package server_test

import (
	"net/url"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestIssuesAreFoundByTheirWords(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme, other := s.Company("Acme"), s.Company("Other")
		other.Issue("Authentication fails", nil)
		acme.Issue("Authentication fails", M{"description": "The café's log_in form; 100% of tries.", "priority": "high"})
		acme.Issue("Failing tests", M{"description": "登录失败 AND NOT authentication", "status": "done"})
		acme.Issue("Unrelated", nil)
		finds := func(query string, want ...any) {
			t.Helper()
			acme.List("issues?q=" + query).Pluck("issueNumber").Are(want...)
		}
		for text, want := range map[string][]any{
			"fail": {2, 1}, "FAILED test": {2}, "authentication": {2, 1}, "auth": {1}, "cafe": {1}, "CAFÉ log_in": {1}, "登录": {2}, "acme-3": {3},
			"100%": {1}, "and not": {2}, "nothing": {}, "%": {}, `"`: {}, "fail' OR '1'='1": {}, "fail*)": {2, 1}, `{"a\"}`: {}, " ": {3, 2, 1},
		} {
			finds(url.QueryEscape(text), want...)
		}
		finds("fail&status=backlog,todo", 1)
		finds("fail&status=done,backlog", 2, 1)
		finds("fail&priority=high", 1)
		page := s.Get(acme.Path + "/issues?q=fail&limit=1").OK()
		finds("fail&cursor="+page.Header.Get("X-Next-Cursor"), 1)

		s.Patch("/api/issues/ACME-1", M{"title": "Sign-in breaks"}).OK()
		s.Delete("/api/issues/ACME-2").OK()
		finds("fail")
		finds("breaks+cafe", 1)
		s.Delete(acme.Path).OK()
		other.List("issues?q=fail").Pluck("identifier").Are("OTHE-1")
	})
}
