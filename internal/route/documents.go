package route

import (
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
)

// An issue's documents.
var (
	ListDocuments  = List[document.Document]("/api/issues/{id}/documents")
	GetDocument    = Get[document.Document]("/api/issues/{id}/documents/{key}")
	PutDocument    = Put[document.Draft, document.Document]("/api/issues/{id}/documents/{key}")
	DeleteDocument = Delete[document.Document]("/api/issues/{id}/documents/{key}")
)

// The two kinds of text that have revisions and annotations.
var (
	IssueDocument      = annotated(GetDocument.Pattern)
	RoutineDescription = annotated("/api/routines/{id}/description")
)

// Annotated holds the routes for the revisions and annotation threads of a document or a routine's description. Each route's
// path starts with the parameters that identify that text.
type Annotated struct {
	ListRevisions Route[control.PageRequest, None, control.Page[document.Revision]]
	GetRevision   Route[None, None, document.Revision]
	ListThreads   Route[document.ThreadFilter, None, control.Page[document.Thread]]
	CreateThread  Route[None, document.ThreadDraft, document.Thread]
	GetThread     Route[None, None, document.Thread]
	UpdateThread  Route[None, document.ThreadPatch, document.Thread]
	Reply         Route[None, document.CommentDraft, document.Comment]
}

func annotated(text string) Annotated {
	return Annotated{
		ListRevisions: List[document.Revision](text + "/revisions"),
		GetRevision:   Get[document.Revision](text + "/revisions/{revisionId}"),
		ListThreads:   ListBy[document.ThreadFilter, document.Thread](text + "/annotations"),
		CreateThread:  Post[document.ThreadDraft, document.Thread](text + "/annotations"),
		GetThread:     Get[document.Thread](text + "/annotations/{threadId}"),
		UpdateThread:  Patch[document.ThreadPatch, document.Thread](text + "/annotations/{threadId}"),
		Reply:         Post[document.CommentDraft, document.Comment](text + "/annotations/{threadId}/comments"),
	}
}
