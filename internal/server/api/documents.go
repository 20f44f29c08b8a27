package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/route"
)

// maxDocumentBody leaves room for a document whose every character is escaped.
const maxDocumentBody = 4 << 20

func (a *API) registerDocuments() {
	ref := func(r request) document.Ref { return document.OfIssue(r.id(), r.params[1]) }
	paged(a, route.ListDocuments, operation{
		policy: control.PolicyRead, summary: "List an issue's documents", tool: "list_documents",
	}, a.Documents.List)
	serve(a, route.GetDocument, operation{policy: control.PolicyRead, summary: "Get a document", tool: "read_document"},
		func(ctx context.Context, r request, _ route.None) (document.Document, error) {
			return a.Documents.Get(ctx, r.actor, ref(r))
		})
	nestedWithBody(a, route.PutDocument, operation{
		policy: control.PolicyWrite, maxBody: maxDocumentBody, summary: "Create or update a document", tool: "write_document",
		description: "Saves Markdown as a new revision. A baseRevisionId that is not the latest is 409.",
	}, a.Documents.Put)
	serve(a, route.DeleteDocument, operation{policy: control.PolicyWrite, summary: "Delete a document"},
		func(ctx context.Context, r request, _ route.None) (document.Document, error) {
			return a.Documents.Delete(ctx, r.actor, ref(r))
		})
	a.registerRevisions(route.IssueDocument, "a document", ref)
	a.registerAnnotations(route.IssueDocument, "a document", ref)
}

// last returns the last parameter of the request's path.
func (r request) last() string { return r.params[len(r.params)-1] }

// registerRevisions registers the routes for the revision history of a document or a routine's description. The parameter
// what names that text in the operations' summaries.
func (a *API) registerRevisions(routes route.Annotated, what string, ref func(request) document.Ref) {
	servePage(a, routes.ListRevisions, operation{policy: control.PolicyRead, summary: "List the revisions of " + what},
		func(ctx context.Context, r request, in control.PageRequest) (control.Page[document.Revision], error) {
			return a.Documents.ListRevisions(ctx, r.actor, ref(r), in)
		})
	serve(a, routes.GetRevision, operation{
		policy: control.PolicyRead, summary: "Get an earlier revision of " + what, description: "By its id or its number.",
	}, func(ctx context.Context, r request, _ route.None) (document.Revision, error) {
		return a.Documents.GetRevision(ctx, r.actor, ref(r), r.last())
	})
}

// registerAnnotations registers the routes for the annotation threads of a document or a routine's description. Changing a
// thread needs only PolicyWrite even on a routine, since an annotation does not affect when or how the routine runs.
func (a *API) registerAnnotations(routes route.Annotated, what string, ref func(request) document.Ref) {
	servePage(a, routes.ListThreads, operation{policy: control.PolicyRead, summary: "List the annotations on " + what},
		func(ctx context.Context, r request, in document.ThreadFilter) (control.Page[document.Thread], error) {
			return a.Documents.ListThreads(ctx, r.actor, ref(r), in)
		})
	serveBody(a, routes.CreateThread, operation{
		policy: control.PolicyWrite, status: http.StatusCreated, summary: "Create an annotation on " + what,
		description: "Annotate a quoted passage with a thread that follows it through edits.",
	}, func(ctx context.Context, r request, in document.ThreadDraft) (document.Thread, error) {
		return a.Documents.OpenThread(ctx, r.actor, ref(r), in)
	})
	serve(a, routes.GetThread, operation{policy: control.PolicyRead, summary: "Get an annotation thread on " + what},
		func(ctx context.Context, r request, _ route.None) (document.Thread, error) {
			return a.Documents.GetThread(ctx, r.actor, ref(r), r.last())
		})
	serveBody(a, routes.UpdateThread, operation{policy: control.PolicyWrite, summary: "Resolve or reopen an annotation on " + what},
		func(ctx context.Context, r request, in document.ThreadPatch) (document.Thread, error) {
			return a.Documents.UpdateThread(ctx, r.actor, ref(r), r.last(), in)
		})
	serveBody(a, routes.Reply, operation{
		policy: control.PolicyWrite, status: http.StatusCreated, summary: "Reply to an annotation on " + what,
	}, func(ctx context.Context, r request, in document.CommentDraft) (document.Comment, error) {
		return a.Documents.AddComment(ctx, r.actor, ref(r), r.last(), in)
	})
}
