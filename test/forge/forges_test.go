package forge_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay/belay/internal/forge/forgetest"
)

func TestAForgeIsCheckedWhenItIsAddedAndForgetsWhenItMoves(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	noForge := httptest.NewServer(http.NotFoundHandler())
	defer noForge.Close()
	list := c.acme.Path + "/forges"
	for want, draft := range map[string]M{
		"kind must say":      {"name": "mine", "url": "git.example.com"},
		"web address":        {"name": "gitea"},
		"no password":        {"name": "gitea", "url": "https://me:secret@git.example.com"},
		"does not answer as": {"name": "gitea", "url": noForge.URL, "credential": M{"token": "x"}},
		"one word":           {"name": "gitea", "url": c.forge.URL + "/elsewhere", "credential": M{"token": "Bearer x"}},
		"only GitHub":        {"name": "gitea", "url": c.forge.URL + "/elsewhere", "credential": M{"appId": "1", "privateKey": "x"}},
	} {
		has(t, c.Post(list, draft).Refused(400, "invalid").Text("error"), want)
	}
	c.Post(list, M{"name": "again", "kind": "github", "url": c.forge.URL + "/"}).Refused(409, "conflict")
	c.Post(list, M{"name": "GitHub"}).Created().Has(M{"kind": "github", "url": "https://github.com", "answersTo": "belay"})
	c.Post(list, M{"name": "home", "url": " Codeberg.org/api/v1/ "}).Created().Has(M{"kind": "gitea", "url": "https://codeberg.org"})
	lacks(t, c.Get(list).OK().String()+c.Get(c.forgePath+"/credentials").OK().String()+c.acme.List("activity").String(), c.bot.Token)

	// People mention a person for other reasons.
	c.Put(c.forgePath+"/credentials", M{"token": c.pat.Token}).OK()
	c.Get(c.forgePath).OK().Has(M{"account": c.pat.Login, "answersTo": "belay"})

	id, _ := c.opened("echo 1 > a.txt")
	c.Patch(c.forgePath, M{"url": c.forge.URL + "/moved"}).OK().Has(M{"account": ""})
	c.Get("/api/issues/" + id).OK().Lacks("pullRequest")
	has(t, c.Post("/api/issues/"+id+"/pull-request", nil).Refused(409, "conflict").Text("error"), "on no forge", "belay forge add")
	c.Patch(c.forgePath, M{"url": c.forge.URL}).OK()
	c.Put(c.forgePath+"/credentials", M{"token": c.pat.Token}).OK()
	c.Post("/api/issues/"+id+"/pull-request", nil).OK().Has(M{"pullRequest.state": "open"})
	equal(t, "pull requests", len(c.repo.Pulls()), 1)
}

func TestARenamedRepositoryIsFollowed(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		id, pull := c.opened("echo 1 > a.txt")
		c.repo.Rename("renamed")
		pull.Comment(c.pat, "Go on.")
		finish(c.ada.Next(), "echo 2 > a.txt", "done", "Second")
		c.Await("the summary", func() bool { return len(belays(pull)) == 2 })
		equal(t, "the forge's branch", c.sent(id).Text("headCommit"), c.repo.Tip("belay/ACME-1"))
	})
}
