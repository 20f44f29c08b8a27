package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// wantStreamsToEnd opens a run's stream through reader, as two users, and then takes their access away through c's server.
func (c fixture) wantStreamsToEnd(p *servertest.Puppet, reader *servertest.Server) {
	revoked, removed, kept := newPerson(c.Server, c.acme, "viewer"), newPerson(c.Server, c.acme, "viewer"), reader.Token
	path := "/api/runs/" + p.RunID + "/events"
	ending := []*servertest.Stream{reader.As(revoked.token).Stream(path), reader.As(removed.token).Stream(path)}
	lasting := reader.As(kept).Stream(path)
	c.Delete("/api/tokens/" + revoked.tokenID).OK()
	c.Delete("/api/users/" + removed.id).OK()
	p.Print("afterwards\n")
	for _, stream := range ending {
		wantAbsent(c.t, "the stream", stream.Rest(), "afterwards", "event: done")
	}
	p.Exit(0)
	wantPhrases(c.t, lasting.Rest(), "afterwards", "event: done")
}

func TestAStreamEndsWhenItsTokenIsRevokedOrItsUserRemoved(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		_, p := c.ada.Start("Work", nil)
		c.wantStreamsToEnd(p, c.Server)
	})
}

func TestAStreamEndsWhenAnotherServerRevokesItsToken(t *testing.T) {
	c := newCluster(t)
	c.acme.Runner("worker", nil)
	_, p := c.ada.Start("Work", nil)
	c.wantStreamsToEnd(p, c.second)
}

func TestADownloadEndsWhenItsTokenIsRevoked(t *testing.T) {
	testenv.Slow(t)
	const size = 64 << 20 // far more than the sockets' buffers hold
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	viewer, file := newPerson(s, acme, "viewer"), postFile(s.Caller, acme.Path+"/assets", "big", "", strings.Repeat("x", size)).Created()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+file.Text("contentPath"), nil)
	request.Header.Set("Authorization", "Bearer "+viewer.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	defer response.Body.Close()
	s.Delete("/api/tokens/" + viewer.tokenID).OK()
	if received, err := io.Copy(io.Discard, response.Body); err == nil {
		t.Errorf("all %d bytes arrived", received)
	}
	if whole := s.Get(file.Text("contentPath")).OK(); len(whole.Body) != size {
		t.Errorf("a valid token gets %d bytes", len(whole.Body))
	}
}

func TestATokenWithNoUserAndNoAgentIsRefused(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		orphan := newPerson(s, s.Company("Acme"), "viewer")
		for _, lost := range []string{"user_id = NULL", "company_id = NULL", "kind = 'operator'"} {
			s.Tamper("UPDATE tokens SET "+lost+" WHERE hash = $1", org.HashToken(orphan.token))
			orphan.Get("/api/companies").Refused(401, "unauthorized")
		}
		s.Get("/api/companies").OK()
	})
}
