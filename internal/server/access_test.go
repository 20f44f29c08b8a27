package server_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/server/home"
	"github.com/belay/belay/internal/server/servertest"
)

// operation is a row of the served OpenAPI document.
type operation struct {
	servertest.JSON
	id, method, path, policy string
}

var pathParam = regexp.MustCompile(`\{\w+\}`)

func (op operation) pathWith(id string) string { return pathParam.ReplaceAllString(op.path, id) }

func operations(t *testing.T, s *servertest.Server) (all []operation) {
	t.Helper()
	for path, item := range s.As("").Get("/api/openapi.json").OK().At("paths").Value.(M) {
		for method, value := range item.(M) {
			op := operation{JSON: servertest.Parse(t, servertest.Encode(value)), method: strings.ToUpper(method), path: path}
			op.id, op.policy = op.Text("operationId"), op.Text("x-call-policy")
			all = append(all, op)
		}
	}
	if len(all) < 40 {
		t.Fatalf("OpenAPI lists only %d operations", len(all))
	}
	return all
}

func TestOpenAPIGivesEveryOperationItsPolicy(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		document := s.As("").Get("/api/openapi.json").OK().Has(M{"openapi": "3.1.0", "info": M{"title": "Belay", "version": "test"}})
		policies := M{}
		for _, op := range operations(t, s) {
			policies[op.id] = op.policy
			if !regexp.MustCompile(`^(read|write|lifecycle|credential|admin|protocol)$`).MatchString(op.policy) || op.id != op.method+" "+op.path || op.Text("summary") == "" {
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

func TestOnlyHealthAndOpenAPINeedNoToken(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		s.As("").Get("/api/health").OK().Is(M{"status": "ok", "version": "test"})
		strangers := []servertest.Caller{
			s.As(""), s.As("wrong"), s.As(s.Token + "x"), s.As("belay_run_unknown"), s.As("belay_run_\xff"),
			s.With("Authorization", "Basic "+s.Token), s.With("Authorization", "Bearer"),
		}
		for _, op := range operations(t, s) {
			if op.path == "/api/health" || op.path == "/api/openapi.json" {
				op.Lacks("security")
				continue
			}
			for _, stranger := range strangers {
				if reply := stranger.Do(op.method, op.pathWith(unknownID), "{bad").Refused(401, "unauthorized"); reply.Header.Get("WWW-Authenticate") != "Bearer" {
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
		for _, host := range []string{"foreign.example", "foreign.example" + port, "localhost.foreign.example", "127.0.0.1.foreign.example", "192.0.2.1" + port} {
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
		for _, path := range []string{"/api/nothing", "/api/companies/", "/api//companies", "/api/x/../companies", "/docs", "/api/nothing/events"} {
			s.Get(path).Refused(404, "not_found")
		}
		s.Put("/api/companies", M{}).Refused(404, "not_found")
		for _, op := range operations(t, s) {
			for _, id := range []string{unknownID, "not-an-id"} {
				if pathParam.MatchString(op.path) {
					s.Do(op.method, op.pathWith(id), validBody(op)).Refused(404, "not_found")
				}
			}
		}
	})
}

// validBody is a body that passes the operation's validation.
func validBody(op operation) any {
	if body, special := map[string]any{
		"POST /api/companies/{companyId}/issues":        M{"title": "New"},
		"POST /api/companies/{companyId}/secrets":       M{"key": "KEY", "value": "new value"},
		"PATCH /api/secrets/{id}":                       M{"value": "new value"},
		"POST /api/companies/{companyId}/skills/import": M{"source": "/nowhere"},
		"POST /api/issues/{id}/comments":                M{"body": "New"},
		"PUT /api/agents/{id}/instructions":             M{"files": M{"AGENTS.md": "New"}},
		"POST /api/companies/{companyId}/skills/update": M{"ids": []string{}},
		"PUT /api/agents/{id}/skills":                   []M{},
	}[op.id]; special {
		return body
	}
	switch {
	case op.Value.(M)["requestBody"] == nil || strings.HasSuffix(op.path, "/restore"):
		return nil
	case op.method == http.MethodPatch:
		return M{}
	default:
		return M{"name": "New"}
	}
}
