package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestOnlyTheOperatorChangesConnectorsRuntimesAndKeys(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		things, owner, refused := createOneOfEach(t, c.Server, c.acme), newPerson(c.Server, c.acme, "owner"), 0
		one := "/api/connectors/" + things["connectors"]
		c.Patch(one, M{"args": []string{"--password=x"}}).OK().Has(M{"args": []string{"--password=x"}})
		owner.Get(one).OK().Has(M{"name": "versioned", "cli": true, "mcp": false, "generation": 2}).Lacks("args")
		for _, op := range operations(t, c.Server) {
			if strings.Contains(op.path, "/connector") && op.method != "GET" {
				op.send(owner.Caller, op.pathOf(things.idsFor(t, op))).Refused(403, "forbidden")
				refused++
			}
		}
		if refused != 11 {
			t.Errorf("%d operations were tried", refused)
		}
	})
}

func TestAConnectorIsUpgradedRolledBackAndRemoved(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		first := s.Post(acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", ""), "allow": []string{"network:443"}}).Created().
			Has(M{"name": "versioned", "version": "1.0.0", "generation": 1, "previous": nil, "runtimeId": nil})
		one := "/api/connectors/" + first.ID()
		s.Post(one+"/rollback", nil).Refused(409, "conflict")
		s.Post(acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.1", "")}).Refused(409, "conflict")

		greedy, foreign := scriptConnector(t, "2.0.0", "permissions: [home]"), scriptConnector(t, "2.0.0", "")
		servertest.WriteFile(t, filepath.Join(foreign, release.ManifestFile),
			"key: other\nversion: '2'\nruntime: {kind: binary}\nmcp: {entry: run.sh}")
		s.Post(one+"/upgrade", M{"source": greedy}).Refused(409, "conflict")
		s.Post(one+"/upgrade", M{"source": foreign}).Refused(400, "invalid")
		s.Post(one+"/upgrade", M{"source": scriptConnector(t, "2.0.0", "typo: 1")}).Refused(400, "invalid")
		acme.List("connectors").Is([]any{first.Value})

		s.Post(one+"/upgrade", M{"source": greedy, "allow": []string{"home"}}).OK().
			Has(M{
				"version": "2.0.0", "generation": 2, "permissions": []string{"home", "network:443"},
			}).At("previous").Has(M{"digest": first.Text("digest")})
		s.Restart()
		s.Post(one+"/rollback", nil).OK().Has(M{"version": "1.0.0", "generation": 3, "permissions": []string{"network:443"}}).At("previous").
			Has(M{"version": "2.0.0"})
		s.Post(one+"/repair", nil).OK().Has(M{"digest": first.Text("digest"), "generation": 4})

		connection := s.Post(acme.Path+"/connections", M{"name": "v", "transport": "cli", "connectorId": first.ID()}).Created()
		s.Delete(one).Refused(409, "conflict")
		s.Delete("/api/connections/" + connection.ID()).OK()
		s.Delete(one).OK()
		s.Get(one).Refused(404, "not_found")
	}, withoutLocalRunner)
}

func TestAWrongABIInstallsNothingAndARuntimeInUseStays(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme, dir := s.Company("Acme"), t.TempDir()
		install := func(runtime string) servertest.Reply {
			servertest.WriteFile(t, filepath.Join(dir, release.ManifestFile),
				"key: k\nversion: '1'\nruntime: "+runtime+"\nmcp: {entry: "+release.ManifestFile+"}")
			return s.Post(acme.Path+"/connectors", M{"source": dir})
		}
		s.Post(acme.Path+"/connector-runtimes", M{"name": "lts", "kind": "python", "path": testenv.Node(t)}).
			Refused(424, "connector_runtime_error")
		info, err := os.Stat(testenv.Node(t))
		if err != nil {
			t.Fatal(err)
		}
		node := s.Post(acme.Path+"/connector-runtimes", M{"name": "lts", "kind": "node", "path": testenv.Node(t)}).Created().
			Has(M{"path": testenv.Node(t), "size": info.Size(), "supplied": true})
		for _, runtime := range []string{"{kind: node, abi: node1}", "{kind: node, version: '>=99'}", "{kind: binary, abi: plan9-386}"} {
			install(runtime).Refused(424, "connector_runtime_error")
		}
		acme.List("connectors").Are()
		acme.List("connector-runtimes").Pluck("name").Are("lts")
		install("{kind: node, abi: node127, version: ^22}").Created().Has(M{"runtimeId": node.ID()})
		s.Delete("/api/connector-runtimes/"+node.ID()).Refused(409, "conflict")
	}, withoutLocalRunner)
}

func TestAnUpgradeThatIsRunTwiceKeepsTheWayBack(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		one := "/api/connectors/" + s.Post(s.Company("Acme").Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", "")}).Created().ID()
		for range 2 {
			s.Post(one+"/upgrade", M{"source": scriptConnector(t, "2.0.0", "")}).OK()
		}
		s.Post(one+"/rollback", nil).OK().Has(M{"version": "1.0.0"})
	}, withoutLocalRunner)
}

func TestASecretSettingInArgumentsIsRefusedBeforeItStopsAConnector(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		all, args := s.Company("Acme").Path+"/connectors", []string{"${settings.KEY}"}
		secret := scriptConnector(t, "2.0.0", "settings: [{name: KEY, secret: true}]")
		s.Post(all, M{"source": secret, "args": args}).Refused(400, "invalid")
		one := "/api/connectors/" + s.Post(all, M{"source": scriptConnector(t, "1.0.0", ""), "args": args}).Created().ID()
		s.Post(one+"/upgrade", M{"source": secret}).Refused(400, "invalid")
		s.Patch(one, M{"args": []string{}}).OK()
		s.Post(one+"/upgrade", M{"source": secret}).OK()
		s.Patch(one, M{"args": args}).Refused(400, "invalid")
	}, withoutLocalRunner)
}

func TestAPermissionThatALinkHasRedirectedStopsTheConnectorUntilItIsGivenAgain(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme, docs := s.Company("Acme"), filepath.Join(t.TempDir(), "docs")
		allow := M{"allow": []string{"files.read:" + docs}}
		one := s.Post(acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", ""), "allow": allow["allow"]}).Created()
		connection := s.Post(acme.Path+"/connections", M{"name": "v", "transport": "cli", "connectorId": one.ID()}).Created().
			Has(M{"health": "healthy"})
		if err := os.Symlink(t.TempDir(), docs); err != nil {
			t.Fatal(err)
		}
		s.Patch("/api/connectors/"+one.ID(), M{"name": "renamed"}).OK()
		if reason := s.Post("/api/connections/"+connection.ID()+"/refresh", nil).OK().
			Text("healthReason"); !strings.Contains(reason, "now leads to") {
			t.Errorf("the health's reason is %q", reason)
		}
		s.Patch("/api/connectors/"+one.ID(), allow).OK()
		s.Post("/api/connections/"+connection.ID()+"/refresh", nil).OK().Has(M{"health": "healthy"})
	}, withoutLocalRunner)
}

func TestARollbackKeepsToSignaturesAndAnotherCredentialPolicyDropsTheState(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		id := s.Post(acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", "")}).Created().ID()
		s.Post("/api/connectors/"+id+"/upgrade", M{"source": scriptConnector(t, "2.0.0", "")}).OK()
		s.Patch("/api/connectors/"+id, M{"requireSignature": true}).OK()
		s.Post("/api/connectors/"+id+"/rollback", nil).Refused(409, "conflict")

		connection := s.Post(acme.Path+"/connections", M{
			"name": "v", "transport": "cli", "connectorId": id, "credentialPolicy": "per_agent", "credentialFields": []string{"TOKEN"},
		}).Created()
		token := filepath.Join(s.Config.Home.Path(home.ConnectorsDir), id, "state", connection.ID(), "owners", "ada", "token")
		servertest.WriteFile(t, token, "cached")
		s.Patch("/api/connections/"+connection.ID(), M{"credentialPolicy": "per_user"}).OK()
		if _, err := os.Stat(token); err == nil {
			t.Error("an owner's state outlived its credential")
		}
	}, withoutLocalRunner)
}

func TestLoggingInAgainKeepsTheStateOnlyForTheSameKey(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		id := s.Post(acme.Path+"/connectors", M{"source": scriptConnector(t, "1.0.0", "")}).Created().ID()
		connection := s.Post(acme.Path+"/connections", M{
			"name": "v", "transport": "cli", "connectorId": id, "credentialPolicy": "per_user", "credentialFields": []string{"TOKEN"},
		}).Created().ID()
		login := func(token string) string {
			return s.Put("/api/connections/"+connection+"/credentials", M{"values": M{"TOKEN": token}}).OK().Text("ownerId")
		}
		cache := filepath.Join(s.Config.Home.Path(home.ConnectorsDir), id, "state", connection, "owners", login("invented-first"), "cache")
		servertest.WriteFile(t, cache, "cached")
		for _, token := range []string{"invented-first", "invented-second"} {
			login(token)
			if _, err := os.Stat(cache); (err == nil) != (token == "invented-first") {
				t.Errorf("after a login with %s: %v", token, err)
			}
		}
	}, withoutLocalRunner)
}
