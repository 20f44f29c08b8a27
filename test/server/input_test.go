package server_test

import (
	"io"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestTextThatNoDatabaseHoldsIsRefused(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		for _, text := range []string{`\u0000`, "\x00", "\xff", "\xc3", `\ud800`, `\udc00\ud800`} {
			s.Post(acme.Path+"/issues", `{"title":"Work","description":"a`+text+`b"}`).Refused(400, "invalid")
			s.Post(acme.Path+"/agents", `{"name":"Ada","runnerLabels":{"a`+text+`":"b"}}`).Refused(400, "invalid")
		}
		for _, path := range []string{
			"/api/issues/a%00", "/api/issues/%ff", acme.Path + "/activity?action=%00",
			acme.Path + "/activity?action=%ff", acme.Path + "/activity?action=%zz",
		} {
			s.Get(path).Refused(400, "invalid")
		}
		acme.List("activity").Pluck("action").Are("company.created")
		s.Post(acme.Path+"/issues", "\uFEFF"+`{"title":"Work","description":"\\u0000 \ud83e\uddd7 \"[{"}`).Created().
			Has(M{"description": `\u0000 🧗 "[{`})
	})
}

func TestAMalformedBodyIsRefusedAndChangesNothing(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		for _, body := range []string{
			``, `null`, `{}`, `[]`, `"text"`, `{"title":`, `}}:`, `{"title":"a"} {}`, `{"title":null}`, `{"title":7}`, `{"title":"a","titel":"b"}`,
			`{"title":"a","status":"bogus"}`, `{"title":"a","projectId":7}`, `{"title":"a","blockedByIssueIds":[null]}`,
			// A validator and a decoder could each pick another of two spellings.
			`{"title":"a","status":"todo","Status":"bogus"}`, `{"title":"a","status":"bogus","st\u0061tus":"todo"}`,
		} {
			s.Post(acme.Path+"/issues", body).Refused(400, "invalid")
		}
		s.Post("/api/companies", `{"name":"Other","issuePrefix":"no/good","issuePrefix":null}`).Refused(400, "invalid")
		for _, body := range []string{
			`{"name":"a","timeoutSeconds":1.5}`, `{"name":"a","timeoutSeconds":1e999}`,
			`{"name":"a","env":{"A":{"secret":""}}}`, `{"name":"a","env":{"A":{}}}`,
		} {
			s.Post(acme.Path+"/agents", body).Refused(400, "invalid")
		}
		s.Post(acme.Path+"/issues", M{"title": "", "priority": "soon"}).Refused(400, "invalid").At("details.problems").Pluck("field").
			Are("body.priority", "body.title")
		acme.List("activity").Pluck("action").Are("company.created")
	})
}

func TestSizeAndNestingLimitsAreExactAndNamed(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		sized := func(field string, size int) string {
			start := `{"` + field + `":"a","description":"`
			return start + strings.Repeat("x", size-len(start)-2) + `"}`
		}
		s.Post(acme.Path+"/issues", sized("title", 1<<20)).Created()
		over := sized("title", 1<<20+1)
		wantPhrases(t, s.Post(acme.Path+"/issues", over).Refused(413, "too_large").Text("error"), "1 MiB")
		s.Post(acme.Path+"/issues", io.MultiReader(strings.NewReader(over))).Refused(413, "too_large") // no declared length
		s.Post(acme.Path+"/projects", sized("name", 1<<20+1)).Created()

		instructions := "/api/agents/" + acme.Agent("Ada", nil).ID() + "/instructions"
		s.Put(instructions, M{"files": M{"AGENTS.md": strings.Repeat("x", 1<<20)}}).OK()
		s.Put(instructions, M{"files": M{"AGENTS.md": strings.Repeat("x", 1<<20+1)}}).Refused(413, "too_large")

		nested := func(depth int) string {
			return s.Post(acme.Path+"/issues", `{"title":`+strings.Repeat("[", depth-1)+strings.Repeat("]", depth-1)+`}`).Refused(400, "invalid").
				Text("error")
		}
		wantPhrases(t, nested(64), "body.title")
		wantPhrases(t, nested(65), "deeper than 64")
	})
}

func TestAValidationErrorRepeatsNoValue(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		const value = "987654321987"
		acme := s.Company("Acme")
		for route, bodies := range map[string][]string{
			"/secrets": {
				`{"key":"bad key","value":"@"}`, `{"key":"@","value":"a"}`, `{"value":"@"}`, `{"key":"K","value":@}`, `{"key":"K","value":["@"]}`,
				`{"key":"K","value":"@"`, `{"key":"K","value":"a","extra":"@"}`, `"@"`, `{"key":"K","value":"@\u0000"}`, `{"key":"K","value":@e999}`,
			},
			"/agents": {
				`{"name":"a","env":{"A":{"text":"@"}}}`, `{"name":"a","env":{"A=@":""}}`, `{"name":"a","env":"@"}`, `{"name":"a","provider":"@"}`,
				`{"name":"a","baseUrl":"https://me:@@host.example"}`, `{"name":"a","sandbox":{"read":["@"]}}`,
				`{"name":"a","timeoutSeconds":@}`, `{"name":"a","timeoutSeconds":1.@}`,
			},
			"/projects": {
				`{"name":"a","repository":"https://me:@\u0040host.example/r.git"}`, `{"name":"a","repository":"@"}`, `{"name":"a","baseBranch":"-@"}`,
			},
		} {
			for _, body := range bodies {
				reply := s.Post(acme.Path+route, strings.Replace(body, "@", value, 1)).Refused(400, "invalid")
				wantAbsent(t, "the answer to "+body+", "+string(reply.Body)+",", string(reply.Body), value)
			}
		}
		for _, query := range []string{"status", "cursor", "limit", "unknown"} {
			wantAbsent(t, "the answer to "+query, string(s.Get(acme.Path+"/issues?"+query+"="+value).Refused(400, "invalid").Body), value)
		}
		wantAbsent(t, "the log", s.Log.String(), value)
	})
}
