package forgetest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/forge"
)

const mergeWait = 30 * time.Second

func (i *Issue) giteaPath(section, below string) string {
	return fmt.Sprintf("/repos/%s/%s/%d%s", i.Repo, section, i.Number, below)
}

func (g *giteaDriver) openIssue(repo *Repo, user *User, text forge.Text) int64 {
	g.tb.Helper()
	var issue struct{ Number int64 }
	g.api(user, http.MethodPost, "/repos/"+repo.String()+"/issues", object{"title": text.Title, "body": text.Body}, &issue)
	return issue.Number
}

func (g *giteaDriver) openPull(repo *Repo, user *User, head forge.Branch, text forge.Text) int64 {
	g.tb.Helper()
	var pull struct{ Number int64 }
	g.api(user, http.MethodPost, "/repos/"+repo.String()+"/pulls", object{
		"title": text.Title, "body": text.Body, "head": head.Repo.Owner + ":" + head.Name, "base": DefaultBranch,
	}, &pull)
	return pull.Number
}

func (g *giteaDriver) edit(issue *Issue, user *User, text forge.Text) {
	g.tb.Helper()
	patch := object{"title": text.Title}
	if text.Body != "" {
		patch["body"] = text.Body
	}
	g.api(user, http.MethodPatch, issue.giteaPath("issues", ""), patch, nil)
}

func (g *giteaDriver) label(issue *Issue, user *User, name string) {
	g.tb.Helper()
	type label struct{ Name string }
	var labels []label
	path := "/repos/" + issue.Repo.String() + "/labels"
	g.api(issue.Repo.Admin, http.MethodGet, path, nil, &labels)
	if !slices.Contains(labels, label{name}) {
		g.api(issue.Repo.Admin, http.MethodPost, path, object{"name": name, "color": "#cccccc"}, nil)
	}
	g.api(user, http.MethodPost, issue.giteaPath("issues", "/labels"), object{"labels": []string{name}}, nil)
}

func (g *giteaDriver) comment(issue *Issue, user *User, body string) int64 {
	g.tb.Helper()
	var comment struct{ ID int64 }
	g.api(user, http.MethodPost, issue.giteaPath("issues", "/comments"), object{"body": body}, &comment)
	return comment.ID
}

func stateName(open bool) string {
	if open {
		return "open"
	}
	return "closed"
}

func (g *giteaDriver) setOpen(issue *Issue, user *User, open bool) {
	g.tb.Helper()
	g.api(user, http.MethodPatch, issue.giteaPath("issues", ""), object{"state": stateName(open)}, nil)
}

func (g *giteaDriver) requestReview(issue *Issue, user, reviewer *User) {
	g.tb.Helper()
	g.api(user, http.MethodPost, issue.giteaPath("pulls", "/requested_reviewers"), object{"reviewers": []string{reviewer.Login}}, nil)
}

func (g *giteaDriver) review(issue *Issue, user *User, verdict forge.Verdict, body string, lines []forge.LineComment) {
	g.tb.Helper()
	if verdict == "" {
		for _, line := range lines {
			g.commentInBrowser(issue, user, line, url.Values{})
		}
		return
	}
	var comments []object
	for _, line := range lines {
		side := "new_position"
		if line.Old {
			side = "old_position"
		}
		comments = append(comments, object{"path": line.Path, "body": line.Body, side: line.Line})
	}
	event := map[forge.Verdict]string{forge.Approved: "APPROVED", forge.ChangesRequested: "REQUEST_CHANGES", forge.Commented: "COMMENT"}
	review := object{"event": event[verdict], "body": body, "comments": comments}
	g.api(user, http.MethodPost, issue.giteaPath("pulls", "/reviews"), review, nil)
}

func (g *giteaDriver) reply(issue *Issue, user *User, to forge.LineComment, body string) {
	g.tb.Helper()
	type identified struct{ ID int64 }
	var reviews, comments []identified
	g.api(user, http.MethodGet, issue.giteaPath("pulls", "/reviews?limit=50"), nil, &reviews)
	for _, review := range reviews {
		g.api(user, http.MethodGet, issue.giteaPath("pulls", fmt.Sprintf("/reviews/%d/comments", review.ID)), nil, &comments)
		if slices.Contains(comments, identified{to.ID}) {
			to.Body = body
			g.commentInBrowser(issue, user, to, url.Values{"reply": {fmt.Sprint(review.ID)}, "single_review": {"true"}})
			return
		}
	}
	g.tb.Fatalf("no review has the comment %d", to.ID)
}

// commentInBrowser sends the web page's form, since the API can neither reply nor leave a review pending as a person does.
func (g *giteaDriver) commentInBrowser(issue *Issue, user *User, line forge.LineComment, form url.Values) {
	g.tb.Helper()
	jar, err := cookiejar.New(nil)
	g.check(err)
	post := func(path string, form url.Values) {
		g.tb.Helper()
		request, err := http.NewRequest(http.MethodPost, g.directURL+path, strings.NewReader(form.Encode()))
		g.check(err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		for _, cookie := range jar.Cookies(request.URL) {
			if cookie.Name == "_csrf" {
				request.Header.Set("X-Csrf-Token", cookie.Value)
			}
		}
		g.send(&http.Client{Jar: jar}, request, nil)
	}
	post("/user/login", url.Values{"user_name": {user.Login}, "password": {giteaPassword}})
	side := "proposed"
	if line.Old {
		side = "previous"
	}
	form.Set("origin", "timeline")
	form.Set("side", side)
	form.Set("path", line.Path)
	form.Set("line", fmt.Sprint(line.Line))
	form.Set("content", line.Body)
	form.Set("latest_commit_id", issue.Pull().HeadCommit)
	post(fmt.Sprintf("/%s/pulls/%d/files/reviews/comments", issue.Repo, issue.Number), form)
}

func (g *giteaDriver) merge(issue *Issue, user *User, style MergeStyle) {
	g.tb.Helper()
	// Gitea tests for conflicts in the background after each push, and refuses a merge until it has finished.
	for deadline := time.Now().Add(mergeWait); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		request := g.request(http.MethodPost, "/api/v1"+issue.giteaPath("pulls", "/merge"), object{"Do": style})
		request.SetBasicAuth(user.Login, giteaPassword)
		status, answer := g.exchange(http.DefaultClient, request)
		if status == http.StatusOK {
			return
		}
		if !bytes.Contains(answer, []byte("try again later")) {
			g.tb.Fatalf("Gitea answered the merge with %d: %s", status, answer)
		}
	}
	g.tb.Fatal("Gitea has not found the pull request mergeable: it may have a conflict")
}
