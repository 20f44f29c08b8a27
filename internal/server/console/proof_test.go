package console_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// privateWork gives the company Acme an issue, a transcript and an attachment that each hold the word "private".
func privateWork(s *servertest.Server) (acme servertest.Company, runID string) {
	acme = s.Company("Acme")
	on, p := acme.PuppetAgent("dev", nil).Start("A private task", nil)
	p.Print("private output\n")
	p.Must("printf 'private file' >note")
	p.Call("register_deliverable", M{"path": "note", "title": "Note"}).OK()
	p.Exit(0)
	s.AwaitIssue(on.ID())
	return acme, p.RunID
}

func TestTheCookieAloneOpensNothing(t *testing.T) {
	s := servertest.Start(t, "")
	_, runID := privateWork(s)
	own := visitorFor(t, s.Caller)
	file, live := own.linkOn("/c/ACME/issues/ACME-1", "/files/"), own.linkOn("/c/ACME/issues/ACME-1", "/live/")
	pages := []string{"/c/ACME/issues", "/c/ACME/issues/ACME-1", "/c/ACME/runs/" + runID}
	for _, path := range append(pages, file) {
		if body := own.wants(200, "GET", path, "").body; !strings.Contains(body, "private") {
			t.Errorf("the browser that signed in is not shown %s: %s", path, body)
		}
	}

	// The other server has the cookie. It may also have a session of its own, and so proofs for that.
	filePath, fileProof, _ := strings.Cut(file, "?")
	livePath, _, _ := strings.Cut(live, "?")
	second := visitorFor(t, s.Caller)
	closed := append(pages, "/", "/c/ACME/nothing", filePath, livePath, livePath+"?"+fileProof, "/api/runs/"+runID+"/events",
		second.linkOn("/c/ACME/issues/ACME-1", "/files/"))
	empty := own.wants(200, "GET", "/c/NONE/", "", "Accept", "text/html", "Belay-Proof", "").body
	for _, proof := range []string{"", second.proof} {
		other := visitor{t: t, url: s.URL, cookie: own.cookie, proof: proof}
		for _, path := range closed {
			other.wants(401, "GET", path, "")
			if got := other.do("GET", path, "", "Accept", "text/html"); got.status != 401 && got.body != empty {
				t.Errorf("a navigation to %s with only the cookie gets %d %s", path, got.status, got.body)
			}
		}
	}
	visitor{t: t, url: s.URL}.wants(401, "GET", file, "")
}

func TestAnotherPortGetsTheCookieAndTheConsoleStillWorksAsAWebsite(t *testing.T) {
	s := servertest.Start(t, "")
	acme, runID := privateWork(s)
	cookies := make(chan []*http.Cookie, 1)
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			cookies <- r.Cookies()
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, `<a href="`+s.URL+`/c/ACME/issues/ACME-1">To the console</a>`)
	}))
	t.Cleanup(neighbour.Close)
	b := signedIn(t, s, s.Caller, neighbour.URL)
	b.run(chromedp.Navigate(neighbour.URL + "/"))
	received := <-cookies
	if len(received) != 1 {
		t.Fatalf("the other port got the cookies %v", received)
	}
	visitor{t: t, url: s.URL, cookie: received[0]}.wants(401, "GET", "/c/ACME/runs/"+runID, "")

	b.press("To the console")
	b.sees("A private task")
	b.until("the download", `document.title.includes("ACME-1") && document.querySelector("a[download]")`)
	const download = `fetch(document.querySelector("a[download]").href).then(response => response.text())`
	if text := perform(b, chromedp.Evaluate[string](download, chromedp.EvalAwaitPromise)); text != "private file" {
		t.Errorf("the download is %q", text)
	}
	s.Post("/api/issues/ACME-1/comments", M{"body": strings.Repeat("A new line.\n\n", 100)}).Created()
	b.sees("A new line.")
	b.eval(`scrollTo(0, 700); window.before = true; location.reload()`)
	b.until("the same place after a reload", loaded+` && !window.before && scrollY === 700`)
	b.press("Issues")
	b.until("the list", loaded+` && location.pathname === "/c/ACME/issues"`)
	acme.Issue("Made meanwhile", nil)
	b.sees("Made meanwhile")
	b.eval(`history.back()`)
	b.until("the same place after going back", loaded+` && location.pathname.endsWith("ACME-1") && scrollY === 700`)

	b.eval(`localStorage.clear()`)
	b.open("/c/ACME/issues")
	b.sees("Sign in to Belay")
}

func TestALiveStreamEndsWithItsSession(t *testing.T) {
	testenv.Slow(t)
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	member := person(s, acme, "member")
	operator, user := visitorFor(t, s.Caller), visitorFor(t, member)
	for _, c := range []struct {
		visitor
		end func()
	}{
		{operator, func() { operator.wants(200, "POST", "/sign-out", "") }},
		{user, func() { s.Delete("/api/users/" + member.Get("/api/users/me").ID()).OK() }},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), "GET", s.URL+c.linkOn("/c/ACME/issues", "/live/"), nil)
		request.AddCookie(c.cookie)
		response, err := (&http.Client{Timeout: patience}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewReader(response.Body)
		if first, _ := lines.Peek(len("retry")); string(first) != "retry" {
			t.Fatalf("the stream began with %q", first)
		}
		c.end()
		if all, err := io.ReadAll(lines); err != nil || strings.Count(string(all), "changed") != 1 {
			t.Errorf("the stream sent %q, and ended with %v", all, err)
		}
		_ = response.Body.Close()
	}
}
