package console

import (
	"cmp"

	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
)

const threadsOnAPage = 50

// annotated is a document with its history and its threads. Its ID is empty if it is yet to be written.
type annotated struct {
	document.Document
	on        issue.Issue
	route     string
	revisions []document.Revision
	// earlier is the revision that was asked for, if any.
	earlier *document.Revision
	threads []document.Thread
	next    string
}

func documentPage(v *visit) screen {
	d := annotated{on: v.issue(v.PathValue("id"))}
	key := cmp.Or(v.query("key"), v.PathValue("key"))
	d.route = route("/api/issues/%s/documents/%s", d.on.ID, key)
	var err error
	if d.Document, _, err = try[document.Document](v, d.route); fault.Is(err, fault.NotFound) && v.query("key") != "" {
		d.Key = key
	} else if err != nil {
		v.fail(err)
	} else {
		d.read(v)
	}
	return screen{title: titleOf(d.Document), section: "issues", body: documentView(v, d)}
}

func (d *annotated) read(v *visit) {
	d.revisions = list[document.Revision](v, d.route+"/revisions")
	if id := v.query("revision"); id != "" {
		d.earlier = new(get[document.Revision](v, d.route+route("/revisions/%s", id)))
	}
	d.threads, d.next = paged[document.Thread](v, d.route+route("/annotations?limit=%d", threadsOnAPage))
	for i, thread := range d.threads {
		d.threads[i] = get[document.Thread](v, d.threadRoute(thread))
	}
}

func (d annotated) threadRoute(t document.Thread) string { return d.route + "/annotations/" + t.ID }

func titleOf(d document.Document) string { return cmp.Or(d.Title, d.Key) }
