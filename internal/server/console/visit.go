package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/route"
)

// maxCounted is the highest count of notices that the navigation shows. More is shown as "99+".
const maxCounted = 99

// visit is one person's request for one page.
type visit struct {
	*http.Request
	console   *Console
	actor     control.Actor
	companies []org.Company
	company   org.Company
	waiting   int
	// err is the first read that failed. Later ones are skipped, and return zero values.
	err  error
	seen seenEntities

	// These functions fetch the company's agents, users and projects on first use, and cache the result.
	agents   func() []org.Agent
	users    func() []org.User
	projects func() []issue.Project
	// formerNames caches the names of deleted users and agents, by id.
	formerNames map[string]string
}

func (c *Console) visit(r *http.Request, actor control.Actor) *visit {
	v := &visit{Request: r, console: c, actor: actor, formerNames: map[string]string{}}
	v.companies = all(v, route.ListCompanies.At())
	v.agents = sync.OnceValue(func() []org.Agent { return all(v, route.ListAgents.At(v.company.ID)) })
	v.users = sync.OnceValue(func() []org.User { return all(v, route.ListUsers.At(v.company.ID)) })
	v.projects = sync.OnceValue(func() []issue.Project { return all(v, route.ListProjects.At(v.company.ID)) })
	return v
}

func (v *visit) fail(err error) { v.err = cmp.Or(v.err, err) }

// escaped is fmt.Sprintf with each string value escaped for a path or a query.
func escaped(format string, values ...any) string {
	for i, value := range values {
		if text, isText := value.(string); isText {
			values[i] = strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
		}
	}
	return fmt.Sprintf(format, values...)
}

// url returns the address of one of the company's pages.
func (v *visit) url(format string, values ...any) string {
	return "/c/" + v.company.IssuePrefix + "/" + escaped(format, values...)
}

// origin is the server's address as this person reaches it.
func (v *visit) origin() string {
	if v.console.Secure {
		return "https://" + v.Host
	}
	return "http://" + v.Host
}

func (v *visit) query(name string) string { return v.URL.Query().Get(name) }

// with returns this page's address with one query parameter changed, or removed if value is empty.
func (v *visit) with(name, value string) string {
	query := v.URL.Query()
	query.Set(name, value)
	if value == "" {
		query.Del(name)
	}
	return v.URL.EscapedPath() + "?" + query.Encode()
}

// filters returns a query string with the named parameters copied from the page's URL. Parameters that are not set are omitted.
func (v *visit) filters(names ...string) string {
	passed := url.Values{}
	for _, name := range names {
		if value := v.query(name); value != "" {
			passed.Set(name, value)
		}
	}
	return passed.Encode()
}

// own fails the page with a not-found error if an entity belongs to a different company than the one in the page's URL. The
// API alone would not prevent this, since it lets the operator read any company's entities.
func (v *visit) own(kind, companyID string) {
	if companyID != v.company.ID {
		v.fail(control.NotFound(kind))
	}
}

// may reports whether the person's role permits a request.
func (v *visit) may(call route.Target) bool {
	r, err := http.NewRequestWithContext(v.Context(), call.Method, call.URL(), nil)
	return err == nil && v.console.API.Allows(v.actor, r)
}
