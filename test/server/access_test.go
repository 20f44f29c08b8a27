package server_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestOpenAPIGivesEveryOperationItsPolicy(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		document := s.As("").Get("/api/openapi.json").OK().Has(M{"openapi": "3.1.0", "info": M{"title": "Belay", "version": "test"}})
		policies := M{}
		for _, op := range operations(t, s) {
			policies[op.id] = op.policy
			if !regexp.MustCompile(`^(read|write|lifecycle|credential|admin|protocol)$`).MatchString(op.policy) ||
				op.id != op.method+" "+op.path || op.Text("summary") == "" {
				t.Errorf("%s %s has the id %q, the policy %q and the summary %q", op.method, op.path, op.id, op.policy, op.Text("summary"))
			}
		}
		servertest.Parse(t, servertest.Encode(policies)).Has(M{
			"GET /api/projects/{id}": "read", "PATCH /api/issues/{id}": "write", "POST /api/runs/{id}/cancel": "lifecycle",
			"GET /api/secrets/{id}": "credential", "PUT /api/agents/{id}/instructions": "admin", "GET /api/runs/{id}/events/stream": "protocol",
		})
		for _, ref := range regexp.MustCompile(`"#/components/schemas/(\w+)"`).FindAllStringSubmatch(document.String(), -1) {
			document.At("components.schemas." + ref[1])
		}
	})
}

func TestOnlyHealthReadinessAndOpenAPINeedNoToken(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		s.As("").Get("/api/health").OK().Is(M{"status": "ok", "version": "test"})
		strangers := []servertest.Caller{
			s.As(""), s.As("wrong"), s.As(s.Token + "x"), s.As("belay_run_unknown"), s.As("belay_run_\xff"),
			s.With("Authorization", "Basic "+s.Token), s.With("Authorization", "Bearer"),
		}
		for _, op := range operations(t, s) {
			if op.public {
				if op.path == "/api/health" || op.path == "/api/ready" || op.path == "/api/openapi.json" {
					continue
				}
				// These routes do not use a bearer token. They authenticate with a signature, a runner's token or an OAuth state.
				reply := s.As("").Do(op.method, op.pathWith(unknownID), nil)
				if op.policy != "protocol" || reply.Status != 401 && (op.path != "/api/oauth/callback" || reply.Status != 400) {
					t.Errorf("%s answers %d without a token", op.id, reply.Status)
				}
				continue
			}
			for _, stranger := range strangers {
				if reply := stranger.Do(op.method, op.pathWith(unknownID), "{bad").
					Refused(401, "unauthorized"); reply.Header.Get("WWW-Authenticate") != "Bearer" {
					t.Errorf("%s does not ask for a bearer token", op.id)
				}
			}
		}
	})
}

func TestTheOperatorsTokenIsPrivateLastingAndReplaceable(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		path, first := s.Config.Home.Path(home.OperatorTokenFile), s.Token
		for file, want := range map[string]os.FileMode{string(s.Config.Home): 0o700, path: 0o600, s.Config.Home.Path(home.MasterKeyFile): 0o600} {
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != want {
				t.Errorf("%s: got %v (%v), want the mode %v", file, info, err, want)
			}
		}
		wantAbsent(t, "the database", databaseText(t, s), first)
		s.Restart()
		s.As(first).Get("/api/companies").OK().Are()

		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		s.Restart()
		s.As(first).Get("/api/companies").Refused(401, "unauthorized")
		s.Get("/api/companies").OK()
	})
}

func TestAForeignHostOrOriginIsRefused(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		port := s.URL[strings.LastIndex(s.URL, ":"):]
		for _, host := range []string{
			"foreign.example", "foreign.example" + port, "localhost.foreign.example", "127.0.0.1.foreign.example", "192.0.2.1" + port,
		} {
			s.With("Host", host).Get("/api/health").Refused(403, "forbidden")
		}
		for _, origin := range []string{"https://foreign.example", "null", "http://127.0.0.1:1", s.URL + ".foreign.example"} {
			s.With("Origin", origin).Post("/api/companies", M{"name": "Acme"}).Refused(403, "forbidden")
		}
		for _, host := range []string{"localhost" + port, "[::1]" + port, "Belay.Example"} {
			s.With("Host", host).With("Origin", "http://"+host).Get("/api/companies").OK().Are()
		}
	}, func(c *server.Config) { c.AllowedHosts = []string{"belay.example"} })
}

func TestUnknownRoutesAndIDsAreNotFound(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		for _, path := range []string{
			"/api/nothing", "/api/companies/", "/api//companies", "/api/x/../companies", "/api/docs", "/api/nothing/events",
		} {
			s.Get(path).Refused(404, "not_found")
		}
		s.Put("/api/companies", M{}).Refused(404, "not_found")
		for _, op := range operations(t, s) {
			for _, id := range []string{unknownID, "not-an-id"} {
				if pathParam.MatchString(op.path) && !strings.Contains(op.path, "/me/") && !op.public {
					op.send(s.Caller, op.pathWith(id)).Refused(404, "not_found")
				}
			}
		}
	})
}
