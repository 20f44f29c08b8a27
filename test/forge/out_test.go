package forge_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/runner/workspace"
)

const template = "## Summary\n\n<!-- What does it change? -->\n\n## How was it tested?\n\n## Checklist\n\n- [ ] I read the guide\n"

func TestWorkBecomesOnePullRequestAndItsMergeClosesTheIssue(t *testing.T) {
	each(t, forgetest.RepoOptions{Private: true, Files: files{".github/PULL_REQUEST_TEMPLATE.md": template}}, func(t *testing.T, c *team) {
		issue, p := c.ada.Start("Add a greeting", M{"projectId": c.projectID, "openPullRequest": true, "check": "test -f hello.txt"})
		id := issue.ID()
		finish(p, "echo hello > hello.txt", "needs_review", "Greet people\n\nThanks @"+c.pat.Login+". Fixes #99.")
		pull := c.pullOf(id)
		head := c.sent(id).Has(M{"pullRequest.state": "draft"}).Text("headCommit")
		got := pull.Pull()
		equal(t, "the pull request", [...]any{got.Title, got.Author.Login, got.Draft, got.HeadCommit, got.Head.Name, got.Base},
			[...]any{"Add a greeting", c.bot.Login, true, head, "belay/ACME-1", "main"})
		order := `(?s)## Summary.*What does it change.*Greet people.*## How was it tested.*test -f hello.txt` +
			`.*- \[ \] I read.*Check:\*\* passed.*Cost:`
		if !regexp.MustCompile(order).MatchString(got.Body) {
			t.Errorf("the body does not follow the template:\n%s", got.Body)
		}
		lacks(t, got.Body, "@"+c.pat.Login, "Fixes #99")

		run := c.acme.List("runs").At("0")
		status := c.repo.Checks(head)[0]
		equal(t, "the status", status.Name+" "+string(status.State)+" "+status.Description,
			"belay passed check passed; context "+run.Text("contextDigest")[:12]+"; hosts: none")
		proof := belays(pull)[0]
		has(t, status.URL, "#issuecomment-")
		var envelope attest.Envelope
		if err := json.Unmarshal([]byte(regexp.MustCompile(`(?m)^\{.*\}$`).FindString(proof.Body)), &envelope); err != nil {
			t.Fatal(err)
		}
		key, err := attest.ParsePublicKey([]byte(c.Get("/api/signing-key").OK().Text("publicKey")))
		if err != nil {
			t.Fatal(err)
		}
		if signed, err := key.OpenAttestation(t.Context(), envelope); err != nil || signed.Commit != head {
			t.Errorf("the posted attestation is of %q, not %s: %v", signed.Commit, head, err)
		}

		pull.Edit(c.pat, "", strings.Replace(got.Body, "[ ] I read", "[x] I read", 1))
		c.Patch("/api/issues/"+id, M{"status": "done"}).OK()
		c.Post("/api/issues/"+id+"/pull-request", nil).OK().Has(M{"pullRequest.state": "open"})
		equal(t, "draft", pull.Pull().Draft, false)
		has(t, pull.Pull().Body, "[x] I read", "ACME-1 is done")
		equal(t, "pull requests", len(c.repo.Pulls()), 1)
		equal(t, "comments", len(pull.Comments()), 1)

		merge := pull.Merge(c.pat, forgetest.Squash)
		c.shows(id, `"state":"merged"`).Has(M{"status": "done", "merged.commit": merge, "merged.into": "main"})
		// The checkout has yet to pull, which must not look like an undone merge.
		c.Get("/api/issues/" + id + "/changes").OK().Has(M{"merged.commit": merge})
		if work, err := c.Store.AnyWork(t.Context()); work || err != nil {
			t.Errorf("a background server would stay alive: %v", err)
		}
		c.pullMain()
		c.Post("/api/gc", M{}).OK() // a regular sweep may have come first
		equal(t, "the issues that the runner holds", len(workspace.Holdings(string(c.Config.Home))), 0)
		has(t, c.acme.List("activity?limit=500").String(), "forge.pushed", "forge.pull_request_opened", "forge.status_set")
	})
}

func TestAProjectsSettingGivesEachIssueButNoSubIssueAPullRequest(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	c.repo.Push(c.pat, "belay/ACME-1", files{"theirs.txt": "a teammate's Belay counts from 1 too\n"})
	theirs := c.repo.Tip("belay/ACME-1")
	c.Patch("/api/projects/"+c.projectID, M{"pullRequests": true}).OK()
	issue, p := c.ada.Start("Add a greeting", M{"projectId": c.projectID})
	c.acme.Issue("A part", M{"parentId": issue.ID(), "status": "done"}).Lacks("pullRequest")
	p.Call("describe_pull_request", M{"title": "Greet visitors", "body": "In my own words."}).OK()
	p.Call("call_api", M{"operationId": "POST /api/companies/{companyId}/issues", "body": M{"title": "x", "openPullRequest": true}}).
		Refused(403, "admin_restricted")
	finish(p, "echo hello > hello.txt", "done", "Add the greeting")
	pull := c.pullOf(issue.ID()).Pull()
	equal(t, "the pull request", [...]any{pull.Title, pull.Head.Name, pull.Draft}, [...]any{"Greet visitors", "belay/ACME-1-2", false})
	has(t, pull.Body, "In my own words.")
	equal(t, "the teammate's branch", c.repo.Tip("belay/ACME-1"), theirs)

	_, plain := c.ada.Start("Ask", M{"projectId": c.projectID, "openPullRequest": false})
	for _, tool := range []string{
		"describe_pull_request", "answer_line_comment", "read_forge_comments", "update_forge_comment",
		"add_review_comment",
	} {
		has(t, plain.Call(tool, M{}).String(), "tool_not_advertised")
	}
}

func TestWhoCannotWriteGetsAForkFromACheckoutAndFromAURL(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		visitor := c.forge.User("visitor")
		c.Put(c.forgePath+"/credentials", M{"token": visitor.Token}).OK()
		c.Post("/api/projects/"+c.projectID+"/forge-checks", M{}).OK().Has(M{"canPush": false, "account": visitor.Login})
		remote := c.acme.Project("Remote", M{"repository": c.repo.Remote()}).ID()
		for _, project := range []string{c.projectID, remote} {
			id := c.work("echo hello > hello.txt", M{"projectId": project})
			pull := c.pullOf(id)
			got := pull.Pull()
			equal(t, "its author and head", got.Author.Login+" "+got.Head.Repo.Owner, visitor.Login+" "+visitor.Login)
			equal(t, "the branch upstream", c.repo.Tip(got.Head.Name), "")
			pull.Comment(c.pat, "Louder, please.")
			finish(c.ada.Next(), "grep hello hello.txt && echo HELLO > hello.txt", "done", "Shout")
			c.sent(id).Lacks("pullRequest.problem")
			equal(t, "the fork's file", strings.TrimSpace(c.forge.RepoOf(visitor, c.repo.Name).File(got.Head.Name, "hello.txt")), "HELLO")
		}
	})
}

func TestAPrivateRepositoryNeedsOnlyTheTokenWhichEntersNoSandbox(t *testing.T) {
	each(t, forgetest.RepoOptions{Private: true}, func(t *testing.T, c *team) {
		project := c.acme.Project("Remote", M{"repository": c.repo.Remote()}).ID()
		issue, p := c.ada.Start("Add a greeting", M{"projectId": project})
		seen, _ := p.Shell(`env; git config --list; cat /proc/*/environ /proc/*/cmdline
			cat "$(dirname "$(cat .git/objects/info/alternates)")"/*`)
		lacks(t, seen+p.Prompt, c.bot.Token, "Authorization")
		finish(p, "echo hello > hello.txt", "done", "Add the greeting")
		c.AwaitIssue(issue.ID()).Has(M{"status": "done"}).Lacks("pullRequest")
		// A person opens the pull request by hand, and Belay takes it over.
		theirs := c.repo.OpenPull(c.pat, c.repo, "belay/ACME-1", "Mine", "By hand.")
		c.Post("/api/issues/"+issue.ID()+"/pull-request", nil).OK().Has(M{"pullRequest.number": theirs.Number})
		equal(t, "its body", theirs.Pull().Body, "By hand.")
		c.Stop()
		password := base64.StdEncoding.EncodeToString([]byte(":" + c.bot.Token))
		err := filepath.WalkDir(string(c.Config.Home), func(path string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				content, _ := os.ReadFile(path)
				if strings.Contains(string(content), c.bot.Token) || strings.Contains(string(content), password[4:len(password)-4]) {
					t.Errorf("%s holds the token", path)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestUnderPerUserThePullRequestIsTheResponsiblePersonsOrThereIsNone(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		c.Patch(c.forgePath, M{"credentialPolicy": "per_user"}).OK()
		member := func(name string) (string, string) {
			id := c.Post(c.acme.Path+"/users", M{"name": name, "role": "member"}).Created().ID()
			return id, c.Post(c.acme.Path+"/tokens", M{"userId": id}).Created().Text("token")
		}
		patID, patToken := member("Pat")
		_, samToken := member("Sam")
		id := c.work("echo hello > hello.txt", M{"responsibleUserId": patID})
		has(t, c.sent(id).Text("pullRequest.problem"), "no credential for Pat")
		c.notice("needs a credential for Pat", "belay forge login work")
		equal(t, "pushes and writes", len(c.forge.Requests(forgetest.Pushes))+len(c.forge.Requests(forgetest.Writes)), 0)

		c.As(samToken).Put(c.forgePath+"/credentials", M{"ownerId": patID, "token": c.bot.Token}).Refused(403, "forbidden")
		c.As(patToken).Put(c.forgePath+"/credentials", M{"token": c.pat.Token}).OK().Has(M{"login": c.pat.Login})
		equal(t, "its author", c.pullOf(id).Pull().Author.Login, c.pat.Login)
		c.notices().Are()
		for _, push := range c.forge.Requests(forgetest.Pushes) {
			sent, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(push.Header.Get("Authorization"), "Basic "))
			has(t, string(sent), c.pat.Token)
		}
		c.As(samToken).Post(c.acme.Path+"/issues", M{"title": "As Pat", "responsibleUserId": patID}).Refused(403, "forbidden")
		c.As(samToken).Post("/api/issues/"+id+"/pull-request", nil).Refused(403, "forbidden")

		// The token is Pat's own, and still Pat's comments are heard, where Belay's are not.
		c.pullOf(id).Comment(c.pat, "One more thing.")
		next := c.ada.Next()
		has(t, next.Prompt, "One more thing.")
		lacks(t, next.Prompt, "attestation")
	})
}

func TestAGitHubAppOpensThePullRequest(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{Private: true})
	app := c.forge.App("helper")
	c.repo.Grant(app.User, forgetest.Write)
	c.Put(c.forgePath+"/credentials", app.Credential()).OK().Has(M{"login": app.Login})
	_, pull := c.opened("echo hello > hello.txt")
	equal(t, "its author", pull.Pull().Author, forge.User{Login: app.Login, Bot: true})
	c.Get(c.forgePath).OK().Has(M{"answersTo": strings.TrimSuffix(app.Login, "[bot]")})
}

func TestNothingIsPublishedThatThePersonDidNotMeanTo(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	c.checkout.Commit("private.txt", "not pushed\n")
	id := c.work("echo hello > hello.txt", nil)
	has(t, c.sent(id).Text("pullRequest.problem"), "commits of yours", "push main first")
	c.notice("belay issue pr ACME-1")
	equal(t, "pushes", len(c.forge.Requests(forgetest.Pushes)), 0)
	c.checkout.Git("push", "--quiet", c.repo.DirectRemote(c.pat), "main")
	c.shows(id, `"state":"open"`)

	stopped, p := c.ada.Start("Go wrong", M{"projectId": c.projectID, "openPullRequest": true})
	p.Must("echo oops > oops.txt")
	c.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
	c.sent(stopped.ID()).Has(M{"pullRequest": M{"state": "wanted"}})
	c.Post("/api/issues/"+stopped.ID()+"/pull-request", nil).OK().Has(M{"pullRequest.state": "draft"})
	c.notices().Are()
}

func TestAPersonsOtherBranchIsNotPublishedEither(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	c.checkout.Git("checkout", "--quiet", "-b", "private")
	c.checkout.Commit("private.txt", "not pushed\n")
	c.checkout.Git("checkout", "--quiet", "main")
	has(t, c.sent(c.work("git merge origin/private; echo 1 > a.txt", nil)).Text("pullRequest.problem"), "commits of yours",
		"push private first")
	equal(t, "pushes", len(c.forge.Requests(forgetest.Pushes)), 0)
}

func TestThePullRequestIsForTheBranchThatTheTargetTracks(t *testing.T) {
	c := onGitHub(t, forgetest.RepoOptions{})
	c.repo.Push(c.pat, "release", files{"version.txt": "1\n"})
	c.checkout.Git("fetch", "--quiet", c.repo.DirectRemote(c.pat), "release:refs/remotes/origin/release")
	c.checkout.Git("checkout", "--quiet", "--track", "-b", "mine", "origin/release")
	c.repo.Push(c.pat, "release", files{"later.txt": "since the last fetch\n"})
	c.repo.Push(c.pat, "main", files{"later.txt": "since the last fetch\n"})
	issue, p := c.ada.Start("It crashes, fixes #7 @pat", M{"projectId": c.projectID, "openPullRequest": true, "baseRef": "mine"})
	finish(p, "echo 2 > version.txt", "done", "Two")
	pull := c.pullOf(issue.ID()).Pull()
	equal(t, "its base", pull.Base, "release")
	lacks(t, pull.Title, "fixes #7", "@pat")

	base := c.repo.Push(c.pat, "release", files{"version.txt": "3\n"})
	p = c.ada.Next()
	has(t, p.Prompt, "git merge origin/release")
	equal(t, "the agent's origin/release", p.Must("git rev-parse origin/release"), base)
}

func TestOnlyThePickedAttemptGoesToThePullRequest(t *testing.T) {
	each(t, forgetest.RepoOptions{}, func(t *testing.T, c *team) {
		path := "/api/issues/" + c.acme.Issue("Add a greeting", M{"projectId": c.projectID, "openPullRequest": true}).ID()
		c.Post(path+"/attempts", M{"count": 2, "agentIds": []string{c.ada.ID}}).Created()
		finish(c.ada.Next(), "echo 1 > one.txt", "done", "Be brief")
		finish(c.ada.Next(), "seq 2 > one.txt", "done", "Go on at length")
		c.shows("ACME-1", `"status":"in_review"`)
		equal(t, "pull requests before the pick", len(c.repo.Pulls()), 0)

		best := c.Get(path + "/attempts").At("attempts.0")
		c.Post(path+"/pick", M{"attempt": best.Int("number")}).OK()
		has(t, c.pullOf("ACME-1").Pull().Body, "Be brief")
		equal(t, "the forge's branch", c.repo.Tip("belay/ACME-1"), best.Text("headCommit"))
		equal(t, "the attempts' branches there", c.repo.Tip("belay/ACME-2")+c.repo.Tip("belay/ACME-3"), "")
		c.notices().Are()
	})
}
