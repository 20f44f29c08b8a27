package console

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/route"
)

// screen is a page's own content, without the navigation and layout around it.
type screen struct {
	title string
	// section is the route of the navigation entry to highlight.
	section string
	body    templ.Component
	// refresh is the address that live updates fetch, if that is not the page's own.
	refresh string
}

// loader reads what a page shows. If a read fails, the visit holds the error and the page is not shown.
type loader func(*visit) screen

func (c *Console) page(load loader) personHandler {
	return func(w http.ResponseWriter, r *http.Request, actor control.Actor) {
		v := c.visit(r, actor)
		at := slices.IndexFunc(v.companies, func(company org.Company) bool { return company.IssuePrefix == r.PathValue("company") })
		if at < 0 {
			v.fail(control.NotFound("company"))
			c.fail(w, r, nil, v.err)
			return
		}
		v.company = v.companies[at]
		v.waiting = len(list(v, route.ListInbox.Where(route.InboxQuery{Brief: true}).At(v.company.ID), maxCounted+1))
		shown := load(v)
		if v.err != nil {
			c.fail(w, r, v, v.err)
			return
		}
		c.render(w, r, http.StatusOK, frame(v, shown))
	}
}

func (c *Console) home(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	switch v := c.visit(r, actor); {
	case v.err != nil:
		c.fail(w, r, nil, v.err)
	case r.URL.Query().Has("new"):
		c.render(w, r, http.StatusOK, welcomeView(v))
	case len(v.companies) == 0:
		c.render(w, r, http.StatusOK, bare("Your first task", firstTaskView(v, "")))
	default:
		v.company = firstShown(v.companies, v.query("company"))
		http.Redirect(w, r, v.url(""), http.StatusSeeOther)
	}
}

// firstShown returns the company with the given issue prefix. Failing that, it returns the same default as the command line:
// the first company that is not the demo's.
func firstShown(companies []org.Company, prefix string) org.Company {
	at := slices.IndexFunc(companies, func(c org.Company) bool { return c.IssuePrefix == prefix })
	if at < 0 {
		at = slices.IndexFunc(companies, func(c org.Company) bool { return c.IssuePrefix != org.DemoPrefix })
	}
	return companies[max(at, 0)]
}

func (c *Console) notFound(w http.ResponseWriter, r *http.Request, _ control.Actor) {
	c.fail(w, r, nil, control.NotFound("page"))
}

// failure returns the error that a person may see, and logs any internal cause.
func (c *Console) failure(r *http.Request, err error) *fault.Error {
	failure := control.PublicError(r.Context(), c.Log, err, "a console request failed", "path", r.URL.Path)
	if control.IsOutage(err) {
		// The API's message tells a program to retry with the same key, which means nothing to a person.
		return fault.New(fault.Unavailable, "Belay cannot reach its database or its stored files; try again shortly")
	}
	return failure
}

// fail renders an error page. If v is not nil, the page includes the company's navigation.
func (c *Console) fail(w http.ResponseWriter, r *http.Request, v *visit, err error) {
	failure := c.failure(r, err)
	view := bare("Something is wrong", failureView(failure, "/"))
	if v != nil {
		v.err = nil
		view = frame(v, screen{title: "Something is wrong", section: "-", body: failureView(failure, v.url(""))})
	}
	c.render(w, r, failure.HTTPStatus(), view)
}

// render writes a page with an ETag, so that a live update of an unchanged page gets a 304.
func (c *Console) render(w http.ResponseWriter, r *http.Request, status int, view templ.Component) {
	var page bytes.Buffer
	if err := view.Render(r.Context(), &page); err != nil {
		if r.Context().Err() == nil {
			c.Log.Error("a page could not be made", "path", r.URL.Path, "error", err)
		}
		http.Error(w, "The page could not be made; see the server's log.", http.StatusInternalServerError)
		return
	}
	tag := `"` + manifest.Digest(page.Bytes())[:24] + `"`
	w.Header().Set("ETag", tag)
	if r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	respond(w, r, status, "text/html; charset=utf-8", page.Bytes())
}

func respond(w http.ResponseWriter, r *http.Request, status int, contentType string, content []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Vary", "Accept-Encoding")
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid, and a buffer cannot fail
		_, _ = packer.Write(content)
		_ = packer.Close()
		w.Header().Set("Content-Encoding", "gzip")
		content = packed.Bytes()
	}
	w.WriteHeader(status)
	_, _ = w.Write(content) // fails only if the client has gone
}
