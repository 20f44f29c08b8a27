package server_test

import "testing"

func TestOnlyTheOperatorOpensATerminalOrSharesTokens(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		owner, project := newPerson(c.Server, c.acme, "owner"), "/api/projects/"+c.acme.Project("Shop", nil).ID()
		_, p := c.ada.Start("Work", nil)
		terminals := "/api/issues/" + c.Get("/api/runs/"+p.RunID).OK().Text("issueId") + "/terminals"
		owner.Post(terminals, M{}).Refused(403, "forbidden")
		owner.Get("/api/runs/"+p.RunID+"/terminal").Refused(403, "forbidden")
		c.Post(terminals, M{}).Refused(409, "conflict")
		c.Get("/api/runs/"+p.RunID+"/terminal").Refused(409, "conflict")

		owner.Patch(project, M{"shareRegistryTokens": true}).Refused(403, "forbidden")
		c.Patch(project, M{"shareRegistryTokens": true}).OK()
		if shared := c.Get(project).OK().Value.(map[string]any)["shareRegistryTokens"]; shared != true {
			t.Errorf("shareRegistryTokens = %v", shared)
		}
	})
}
