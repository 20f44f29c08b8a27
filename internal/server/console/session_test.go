package console_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// visitor makes HTTP requests with a session cookie and its proof, without a real browser.
type visitor struct {
	t      testing.TB
	url    string
	cookie *http.Cookie
	proof  string
}

type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

func (v visitor) do(method, path, body string, headers ...string) answer {
	v.t.Helper()
	r, _ := http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(body))
	r.Header = http.Header{"Content-Type": {"application/json"}, "Belay-Proof": {v.proof}}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if v.cookie != nil {
		r.AddCookie(v.cookie)
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, response.Cookies(), string(content)}
}

func (v visitor) wants(status int, method, path, body string, headers ...string) answer {
	v.t.Helper()
	got := v.do(method, path, body, headers...)
	if got.status != status {
		v.t.Fatalf("%s %s: status %d, want %d: %.300s", method, path, got.status, status, got.body)
	}
	return got
}

// linkOn returns the first URL on a page that starts with prefix.
func (v visitor) linkOn(page, prefix string) string {
	v.t.Helper()
	_, rest, found := strings.Cut(v.wants(200, "GET", page, "").body, `="`+prefix)
	if !found {
		v.t.Fatalf("%s has no link to %s", page, prefix)
	}
	rest, _, _ = strings.Cut(rest, `"`)
	return prefix + rest
}

func tokenOf(link string) string { return link[strings.Index(link, "#")+1:] }

func follow(t testing.TB, url, link string) visitor {
	t.Helper()
	v := visitor{t: t, url: url}
	signed := v.wants(200, "POST", "/sign-in", servertest.Encode(M{"link": tokenOf(link)}))
	v.cookie, v.proof = signed.cookies[0], strings.Split(signed.body, `"`)[3]
	return v
}

func visitorFor(t *testing.T, as servertest.Caller) visitor {
	t.Helper()
	return follow(t, as.URL, as.Post("/api/sign-in-links", nil).Created().Text("url"))
}

func TestASignInLinkWorksOnceAndItsSessionOnlyInTheConsole(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme, stranger := s.Company("Acme"), visitor{t: t, url: s.URL}
		stranger.wants(401, "GET", "/c/ACME/issues", "")
		stranger.wants(401, "GET", "/live/"+acme.ID, "")
		link := s.Post("/api/sign-in-links", nil).Created().Text("url")
		s.As(tokenOf(link)).Get("/api/companies").Refused(401, "unauthorized")
		visitor{
			t: t, url: s.URL, cookie: &http.Cookie{Name: "belay" + s.URL[strings.LastIndex(s.URL, ":")+1:], Value: s.Token},
		}.wants(401, "GET", "/", "")

		v := follow(t, s.URL, link)
		if !v.cookie.HttpOnly || v.cookie.SameSite != http.SameSiteLaxMode {
			t.Errorf("the cookie is %s", v.cookie)
		}
		for _, spent := range []string{tokenOf(link), s.Token, v.cookie.Value, ""} {
			stranger.wants(401, "POST", "/sign-in", servertest.Encode(M{"link": spent}))
		}
		if policy := v.wants(200, "GET", "/c/ACME/issues", "").header.Get("Content-Security-Policy"); !strings.Contains(policy,
			"default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the content policy is %q", policy)
		}
		v.wants(401, "GET", "/api/companies", "")
		s.As(v.cookie.Value).Get("/api/companies").Refused(401, "unauthorized")

		create := "/send/POST" + acme.Path + "/issues"
		v.wants(401, "POST", create, `{"title":"With only the cookie"}`, "Belay-Proof", "")
		v.wants(403, "POST", create, `{"title":"From another site"}`, "Origin", "http://127.0.0.1:1")
		v.wants(403, "POST", create, `{"title":"From another port"}`, "Sec-Fetch-Site", "same-site")
		v.wants(201, "POST", create, `{"title":"Own"}`)
		acme.List("issues").Pluck("title").Are("Own")

		v.wants(200, "POST", "/sign-out", "")
		v.wants(401, "GET", "/c/ACME/issues", "")
	})
}

func TestAnInvitationIsAnOwnersToMakeAndEndsInTime(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		owner, member := person(s, acme, "owner"), person(s, acme, "member")
		invite := M{"userId": s.Post(acme.Path+"/users", M{"name": "Guest"}).Created().ID()}
		member.Post("/api/sign-in-links", invite).Refused(403, "forbidden")
		person(s, s.Company("Other"), "owner").Post("/api/sign-in-links", invite).Refused(404, "not_found")
		guest := follow(t, s.URL, owner.Post("/api/sign-in-links", invite).Created().Text("url"))
		if page := guest.wants(200, "GET", "/", "").body; !strings.Contains(page, "Signed in as Guest") {
			t.Errorf("the page is %s", page)
		}
		late := owner.Post("/api/sign-in-links", invite).Created().Text("url")
		own := visitorFor(t, member)
		s.Delete("/api/users/" + member.Get("/api/users/me").ID()).OK()
		own.wants(401, "GET", "/", "")

		s.Tamper("UPDATE tokens SET expires_at = 1 WHERE expires_at > 0")
		guest.wants(401, "GET", "/", "")
		guest.wants(401, "POST", "/sign-in", servertest.Encode(M{"link": tokenOf(late)}))
	})
}

func TestTheConsoleRefusesEachRoleWhatTheAPIDoes(t *testing.T) {
	s := servertest.Start(t, "")
	acme, other := s.Company("Acme"), s.Company("Other")
	acme.Issue("Ours", nil)
	other.Issue("Theirs", nil)
	for _, role := range []string{"viewer", "member", "owner"} {
		user := person(s, acme, role)
		v, tried := visitorFor(t, user), 0
		for path, item := range s.Get("/api/openapi.json").At("paths").Value.(M) {
			for method, operation := range item.(M) {
				// Every request uses an unknown id and an invalid body, so none of them changes anything.
				method, path := strings.ToUpper(method), strings.NewReplacer("{", "", "}", "").Replace(path)
				if method == "GET" || operation.(M)["security"] == nil {
					continue
				}
				tried++
				if got, want := v.do("POST", "/send/"+method+path, "[").status, user.Do(method, path, strings.NewReader("[")).Status; got != want {
					t.Errorf("%s %s as a %s: %d in the console, and %d in the API", method, path, role, got, want)
				}
			}
		}
		if tried < 80 {
			t.Errorf("only %d operations were tried", tried)
		}
		v.wants(404, "GET", "/c/OTHE/issues", "")
		v.wants(404, "GET", "/c/ACME/issues/OTHE-1", "")
		v.wants(401, "GET", strings.Replace(v.linkOn("/c/ACME/issues", "/live/"), acme.ID, other.ID, 1), "")
		if hasForm := strings.Contains(v.wants(200, "GET", "/c/ACME/issues/ACME-1", "").body, "/send/"); hasForm != (role != "viewer") {
			t.Errorf("a %s is shown forms: %t", role, hasForm)
		}
	}
}

func TestWhileTheDatabaseIsAwayTheConsoleSaysSoAndSignsNobodyOut(t *testing.T) {
	address, err := url.Parse(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	database := "http://" + address.Host
	proxy := testenv.NewProxy(t, database)
	address.Host = strings.TrimPrefix(proxy.URL, "http://")
	s := servertest.Start(t, address.String())
	acme, v := s.Company("Acme"), visitorFor(t, s.Caller)
	link := servertest.Encode(M{"link": tokenOf(s.Post("/api/sign-in-links", nil).Created().Text("url"))})

	proxy.Cut()
	for _, got := range []answer{
		v.wants(503, "GET", "/c/ACME/issues", ""),
		v.wants(503, "POST", "/send/POST"+acme.Path+"/issues", `{"title":"Rope"}`),
		v.wants(503, "POST", "/sign-in", link),
		v.wants(503, "POST", "/sign-out", ""),
	} {
		if !strings.Contains(got.body, "cannot reach its database") || strings.Contains(got.body, address.Host) {
			t.Errorf("the answer is %s", got.body)
		}
	}

	proxy.Point(database)
	// Each pooled connection that was cut fails one more request.
	s.Await("the page to come back", func() bool { return v.do("GET", "/c/ACME/issues", "").status == 200 })
}
