package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
)

// maxDocumentBody leaves room for a document whose every character is escaped.
const maxDocumentBody = 4 << 20

func (a *API) registerDocuments() {
	const all, one = "/api/issues/{id}/documents", "/api/issues/{id}/documents/{key}"
	ref := func(r request) document.Ref { return document.OfIssue(r.id(), r.params[1]) }
	paged(a, operation{id: "GET " + all, policy: control.PolicyRead, summary: "List an issue's documents", tool: "list_documents"}, a.Documents.List)
	register(a, operation{id: "GET " + one, policy: control.PolicyRead, summary: "Get a document", tool: "read_document"},
		func(ctx context.Context, r request, _ *struct{}) (*body[document.Document], error) {
			return reply(a.Documents.Get(ctx, r.actor, ref(r)))
		})
	nestedWithBody(a, operation{
		id: "PUT " + one, policy: control.PolicyWrite, maxBody: maxDocumentBody, summary: "Create or update a document", tool: "write_document",
		description: "Saves Markdown as a new revision. A baseRevisionId that is not the latest is 409.",
	}, a.Documents.Put)
	register(a, operation{id: "DELETE " + one, policy: control.PolicyWrite, summary: "Delete a document"},
		func(ctx context.Context, r request, _ *struct{}) (*body[document.Document], error) {
			return reply(a.Documents.Delete(ctx, r.actor, ref(r)))
		})
	a.registerRevisions(one, "a document", ref)
	a.registerAnnotations(one, "a document", ref)
}

// last is the path's last parameter.
func (r request) last() string { return r.params[len(r.params)-1] }

// registerRevisions adds the history of the documents at a path. The summaries call one of them what.
func (a *API) registerRevisions(path, what string, ref func(request) document.Ref) {
	register(a, operation{id: "GET " + path + "/revisions", policy: control.PolicyRead, summary: "List the revisions of " + what},
		func(ctx context.Context, r request, in *control.PageRequest) (*page[document.Revision], error) {
			return replyPage(a.Documents.ListRevisions(ctx, r.actor, ref(r), *in))
		})
	register(a, operation{
		id: "GET " + path + "/revisions/{revisionId}", policy: control.PolicyRead, summary: "Get an earlier revision of " + what, description: "By its id or its number.",
	}, func(ctx context.Context, r request, _ *struct{}) (*body[document.Revision], error) {
		return reply(a.Documents.GetRevision(ctx, r.actor, ref(r), r.last()))
	})
}

// registerAnnotations adds the threads of the documents at a path. Their policy is write even under
// a routine, since a remark changes nothing about when or how it runs.
func (a *API) registerAnnotations(path, what string, ref func(request) document.Ref) {
	all, one := path+"/annotations", path+"/annotations/{threadId}"
	register(a, operation{id: "GET " + all, policy: control.PolicyRead, summary: "List the annotations on " + what},
		func(ctx context.Context, r request, in *document.ThreadFilter) (*page[document.Thread], error) {
			return replyPage(a.Documents.ListThreads(ctx, r.actor, ref(r), *in))
		})
	register(a, operation{
		id: "POST " + all, policy: control.PolicyWrite, status: http.StatusCreated, summary: "Create an annotation on " + what,
		description: "Annotate a quoted passage with a thread that follows it through edits.",
	}, func(ctx context.Context, r request, in *body[document.ThreadDraft]) (*body[document.Thread], error) {
		return reply(a.Documents.OpenThread(ctx, r.actor, ref(r), in.Body))
	})
	register(a, operation{id: "GET " + one, policy: control.PolicyRead, summary: "Get an annotation thread on " + what},
		func(ctx context.Context, r request, _ *struct{}) (*body[document.Thread], error) {
			return reply(a.Documents.GetThread(ctx, r.actor, ref(r), r.last()))
		})
	register(a, operation{id: "PATCH " + one, policy: control.PolicyWrite, summary: "Resolve or reopen an annotation on " + what},
		func(ctx context.Context, r request, in *body[document.ThreadPatch]) (*body[document.Thread], error) {
			return reply(a.Documents.UpdateThread(ctx, r.actor, ref(r), r.last(), in.Body))
		})
	register(a, operation{id: "POST " + one + "/comments", policy: control.PolicyWrite, status: http.StatusCreated, summary: "Reply to an annotation on " + what},
		func(ctx context.Context, r request, in *body[document.CommentDraft]) (*body[document.Comment], error) {
			return reply(a.Documents.AddComment(ctx, r.actor, ref(r), r.last(), in.Body))
		})
}
