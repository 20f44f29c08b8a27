package console

import (
	"cmp"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

const threadsOnAPage = 50

// documentData is a document with its revisions and annotation threads. Its ID is empty if it has not been created yet.
type documentData struct {
	document.Document
	on        issue.Issue
	revisions []document.Revision
	// earlier is the old revision that the page's URL selects, if any.
	earlier *document.Revision
	threads []document.Thread
	next    string
}

func documentPage(v *visit) screen {
	d := documentData{on: v.issue(v.PathValue("id"))}
	key := cmp.Or(v.query("key"), v.PathValue("key"))
	var err error
	if d.Document, err = try(v, route.GetDocument.At(d.on.ID, key)); fault.Is(err, fault.NotFound) && v.query("key") != "" {
		d.Key = key
	} else if err != nil {
		v.fail(err)
	} else {
		d.read(v)
	}
	return screen{title: titleOf(d.Document), section: "issues", body: documentView(v, d)}
}

func (d *documentData) read(v *visit) {
	d.revisions = list(v, route.IssueDocument.ListRevisions.At(d.on.ID, d.Key), control.DefaultPageSize)
	if id := v.query("revision"); id != "" {
		d.earlier = new(get(v, route.IssueDocument.GetRevision.At(d.on.ID, d.Key, id)))
	}
	d.threads, d.next = paged(v, route.IssueDocument.ListThreads.At(d.on.ID, d.Key), threadsOnAPage)
	for i, thread := range d.threads {
		d.threads[i] = get(v, route.IssueDocument.GetThread.At(d.on.ID, d.Key, thread.ID))
	}
}

func titleOf(d document.Document) string { return cmp.Or(d.Title, d.Key) }
