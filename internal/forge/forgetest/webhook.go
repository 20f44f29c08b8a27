package forgetest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/forge"
)

// Webhook returns a signed delivery of an event, such as "issue_comment", about the issue. Each call has a new delivery id.
func (i *Issue) Webhook(event, action string, sender *User, secret string) (http.Header, []byte) {
	i.f.tb.Helper()
	issue, subject := i.Get(), "issue"
	if issue.IsPull && event != "issue_comment" {
		subject = "pull_request"
	}
	body := encode(object{
		"action": action, "sender": object{"login": sender.Login},
		subject: object{"number": i.Number, "title": issue.Title, "body": issue.Body, "html_url": i.URL()},
		"repository": object{
			"name": i.Repo.Name, "full_name": i.Repo.String(), "owner": object{"login": i.Repo.Owner},
			"html_url": i.Repo.URL(), "clone_url": i.Repo.Remote(),
		},
	})
	return i.f.SignWebhook(event, secret, body), body
}

// SignWebhook returns the headers with which the forge would deliver body.
func (f *Forge) SignWebhook(event, secret string, body []byte) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature, delivery := hex.EncodeToString(mac.Sum(nil)), uuid.NewString()
	header := http.Header{}
	header.Set("Content-Type", "application/json")
	header.Set("X-GitHub-Event", event)
	header.Set("X-GitHub-Delivery", delivery)
	header.Set("X-Hub-Signature-256", "sha256="+signature)
	if f.Kind == forge.Gitea {
		header.Set("X-Gitea-Event", event)
		header.Set("X-Gitea-Delivery", delivery)
		header.Set("X-Gitea-Signature", signature)
	}
	return header
}

// AddWebhook has the real Gitea deliver the repository's events to a loopback URL.
func (r *Repo) AddWebhook(url, secret string) {
	r.f.tb.Helper()
	r.f.gitea().api(r.Admin, http.MethodPost, "/repos/"+r.String()+"/hooks", object{
		"type": "gitea", "active": true, "config": object{"url": url, "secret": secret, "content_type": "json"},
		"events": []string{"push", "delete", "issues", "issue_comment", "pull_request", "pull_request_review", "status"},
	}, nil)
}
