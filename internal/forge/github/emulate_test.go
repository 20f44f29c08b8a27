package github_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/github"
	"github.com/belay/belay/internal/testenv"
)

// emulateScript serves until its input is closed, and prints its address and the App's key.
const emulateScript = `
import { createEmulator } from "emulate"
const permissions = { contents: "write", issues: "write", pull_requests: "write", checks: "write", metadata: "read" }
const github = await createEmulator({ service: "github", port: 0, hostname: "127.0.0.1", seed: {
  tokens: { "owner-token": { login: "owner", scopes: ["repo", "user"] } },
  github: {
    users: [{ login: "owner" }],
    repos: [{ owner: "owner", name: "project", auto_init: true }],
    apps: [{ app_id: 7, slug: "belay", name: "Belay", permissions,
      installations: [{ installation_id: 70, account: "owner", repository_selection: "all" }] }],
  },
} })
console.log(JSON.stringify({ url: github.url.replace("localhost", "127.0.0.1"), key: github.generatedSecrets[0].value }))
process.stdin.on("end", () => process.exit()).resume()
`

// emulator is the npm package emulate, which other people wrote from GitHub's documents.
type emulator struct {
	URL, Key string
	// webURL has the API where an Enterprise server has it.
	webURL string
}

func startEmulate(t *testing.T) *emulator {
	node := exec.Command(testenv.Node(t), "--input-type=module", "--eval", emulateScript)
	node.Dir, node.Env, node.Stderr = testenv.ForgeMocks(t), []string{}, os.Stderr
	input, err := node.StdinPipe()
	check(t, err)
	output, err := node.StdoutPipe()
	check(t, err)
	check(t, node.Start())
	t.Cleanup(func() {
		input.Close()
		check(t, node.Wait())
	})
	var e emulator
	check(t, json.NewDecoder(output).Decode(&e))
	target, err := url.Parse(e.URL)
	check(t, err)
	routes := http.NewServeMux()
	routes.Handle("/api/v3/", http.StripPrefix("/api/v3", httputil.NewSingleHostReverseProxy(target)))
	// emulate has no commit statuses.
	routes.HandleFunc("/api/v3/repos/owner/project/commits/{ref}/statuses", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "[]")
	})
	front := httptest.NewServer(routes)
	t.Cleanup(front.Close)
	e.webURL = front.URL
	return &e
}

type object = map[string]any

// send writes to the repository with a token.
func (e *emulator) send(t *testing.T, token, method, path string, body object) {
	t.Helper()
	data, err := json.Marshal(body)
	check(t, err)
	request, err := http.NewRequest(method, e.URL+"/repos/owner/project"+path, bytes.NewReader(data))
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, path, answer)
	}
}

// emulate has no GraphQL, git, replies or logs, and takes a review's line comments only by their place in the diff.
func TestAnAppAgainstEmulate(t *testing.T) {
	t.Parallel()
	e, ctx, repo := startEmulate(t), t.Context(), forge.Repo{Owner: "owner", Name: "project"}
	asOwner := func(method, path string, body object) { e.send(t, "owner-token", method, path, body) }
	client, err := github.New(e.webURL, forge.Credential{AppID: "7", PrivateKey: e.Key})
	check(t, err)
	self, err := client.Self(ctx)
	check(t, err)
	same(t, self, forge.User{Login: "belay[bot]", Bot: true})
	found, err := client.Repository(ctx, repo)
	check(t, err)
	same(t, found, forge.Repository{Repo: repo, DefaultBranch: "main", CanPush: true})
	impostor, err := github.New(e.webURL, forge.Credential{AppID: "8", PrivateKey: e.Key})
	check(t, err)
	_, err = impostor.Self(ctx)
	wantCause(t, err, forge.Unauthorized)

	base, err := client.BranchTip(ctx, repo, "main")
	check(t, err)
	asOwner(http.MethodPost, "/git/refs", object{"ref": "refs/heads/belay/work", "sha": base})
	asOwner(http.MethodPut, "/contents/a.txt", object{"message": "Add", "content": "YQo=", "branch": "belay/work"})
	commit, err := client.BranchTip(ctx, repo, "belay/work")
	check(t, err)
	head := forge.Branch{Repo: repo, Name: "belay/work"}
	opened, err := client.OpenPull(ctx, repo, forge.PullDraft{Text: forge.Text{Title: "Title"}, Head: head, Base: "main"})
	check(t, err)
	check(t, client.EditPull(ctx, repo, opened.Number, forge.PullPatch{Title: new("New"), Body: new("Body")}))
	pull, err := client.FindPull(ctx, repo, head, "main")
	check(t, err)
	same(t, []any{pull.Number, pull.Text, pull.HeadCommit, pull.Author}, []any{int64(1), forge.Text{Title: "New", Body: "Body"}, commit, self})

	comment, err := client.AddComment(ctx, repo, 1, "first")
	check(t, err)
	check(t, client.EditComment(ctx, repo, comment.ID, "edited"))
	comments, err := client.Comments(ctx, repo, 1, time.Time{})
	check(t, err)
	comment.Body = "edited"
	same(t, comments, []forge.Comment{comment})

	asOwner(http.MethodPost, "/pulls/1/reviews", object{
		"event": "REQUEST_CHANGES", "body": "No", "comments": []object{{"path": "a.txt", "position": 1, "body": "Why?"}},
	})
	asOwner(http.MethodPost, "/pulls/1/reviews", object{"body": "Pending"})
	added, err := client.AddReview(ctx, repo, 1, forge.ReviewDraft{Commit: commit, Body: "Fine"})
	check(t, err)
	reviews, err := client.Reviews(ctx, repo, 1)
	check(t, err)
	same(t, reviews[1:], []forge.Review{added})
	line := reviews[0].Lines[0]
	same(t, []any{reviews[0].Verdict, line.Path, line.Body, line.Commit}, []any{forge.ChangesRequested, "a.txt", "Why?", commit})

	_, token, err := client.GitCredential(ctx, repo)
	check(t, err)
	e.send(t, token, http.MethodPost, "/check-runs", object{
		"name": "test", "head_sha": commit, "status": "completed", "conclusion": "failure",
		"output": object{"title": "Failed", "summary": "Twice"},
	})
	checks, err := client.Checks(ctx, repo, commit)
	check(t, err)
	same(t, []any{len(checks), checks[0].Name, checks[0].State}, []any{1, "test", forge.CheckFailed})
	log, err := client.Log(ctx, repo, commit, checks[0])
	check(t, err)
	same(t, strings.Fields(log), []string{"Failed", "Twice"})

	asOwner(http.MethodPut, "/pulls/1/merge", object{"merge_method": "squash"})
	pull, err = client.Pull(ctx, repo, 1)
	check(t, err)
	tip, err := client.BranchTip(ctx, repo, "main")
	check(t, err)
	same(t, []any{pull.Open, pull.MergeCommit}, []any{false, tip})
}
