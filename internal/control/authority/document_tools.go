package authority

import (
	"context"
	"unicode/utf8"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

func (a *Authority) documentTools() []tool {
	return []tool{
		define(spec{
			name:        "list_documents",
			description: "Lists a task's documents, such as its plan, without their text. By default the task is your own.",
		}, a.listDocuments),
		define(spec{
			name: "read_document",
			description: "Returns a document's Markdown. A long one comes a piece at a time: " +
				"while nextOffsetBytes is not null, call again with it " +
				"as offsetBytes and with the same revisionId. By default the task is your own.",
		}, a.readDocument),
		define(spec{
			name: "write_document",
			description: "Creates a Markdown document on your task, or replaces its whole text. " +
				"Use it for a plan or a report that people should read; it is not a file in the workspace. " +
				"To change a document, read it first and pass its revisionId as baseRevisionId. " +
				"If someone has changed it since, you are refused: read it again.",
			modes: []enum.WorkMode{enum.ModePlanning, enum.ModeStandard}, assigneeOnly: true,
		}, a.writeDocument),
	}
}

type documentInfo struct {
	Key            string `json:"key"`
	Title          string `json:"title"`
	RevisionID     string `json:"revisionId"`
	RevisionNumber int64  `json:"revisionNumber"`
	SizeBytes      int64  `json:"sizeBytes"`
}

func infoOfDocument(d document.Document) documentInfo {
	return documentInfo{
		Key: d.Key, Title: d.Title, RevisionID: d.LatestRevisionID, RevisionNumber: d.LatestRevisionNumber, SizeBytes: d.SizeBytes,
	}
}

type listDocumentsArguments struct {
	TaskID string `json:"taskId,omitempty" doc:"An id or an identifier such as ACME-7"`
	PageArguments
}

type documentsResult struct {
	Documents  []documentInfo `json:"documents"`
	NextCursor *string        `json:"nextCursor"`
}

func (a *Authority) listDocuments(ctx context.Context, c call, in listDocumentsArguments) (documentsResult, error) {
	task, err := c.task(ctx, a.Store.Queries, in.TaskID)
	if err != nil {
		return documentsResult{}, err
	}
	page, err := a.Documents.List(ctx, c.actor, task.ID, in.request())
	return documentsResult{convert(page.Items, infoOfDocument), ptr.NonZero(page.Next)}, err
}

type readDocumentArguments struct {
	Key         string `json:"key" minLength:"1" maxLength:"64" doc:"As list_documents gives it, such as plan"`
	TaskID      string `json:"taskId,omitempty" doc:"An id or an identifier such as ACME-7"`
	RevisionID  string `json:"revisionId,omitempty" maxLength:"100" doc:"By default the latest"`
	OffsetBytes int    `json:"offsetBytes,omitempty" minimum:"0" doc:"nextOffsetBytes of the piece before"`
}

type readDocumentResult struct {
	Document        documentInfo `json:"document"`
	OffsetBytes     int          `json:"offsetBytes"`
	NextOffsetBytes *int         `json:"nextOffsetBytes"`
	Body            string       `json:"body"`
}

func (a *Authority) readDocument(ctx context.Context, c call, in readDocumentArguments) (out readDocumentResult, err error) {
	task, err := c.task(ctx, a.Store.Queries, in.TaskID)
	if err != nil {
		return out, err
	}
	revision, err := a.Documents.GetRevision(ctx, c.actor, document.OfIssue(task.ID, in.Key), in.RevisionID)
	if fault.Is(err, fault.NotFound) {
		return out, fault.New(fault.NotFound, "%w; list_documents gives each key and revisionId", err)
	} else if err != nil {
		return out, err
	}
	text := *revision.Body
	if in.OffsetBytes > len(text) || in.OffsetBytes < len(text) && !utf8.RuneStart(text[in.OffsetBytes]) {
		return out, fault.New(fault.Invalid,
			"offsetBytes is past the document's %d bytes or inside a character; pass nextOffsetBytes unchanged, with its revisionId", len(text))
	}
	out.Document = documentInfo{
		Key: control.CleanID(in.Key), Title: revision.Title, RevisionID: revision.ID,
		RevisionNumber: revision.RevisionNumber, SizeBytes: revision.SizeBytes,
	}
	out.OffsetBytes, out.NextOffsetBytes = in.OffsetBytes, new(len(text))
	out.Body = pieceOfDocument(text[in.OffsetBytes:], run.InlineBytes-envelopeBytes-len(jsonx.Encode(out)))
	if *out.NextOffsetBytes = in.OffsetBytes + len(out.Body); *out.NextOffsetBytes == len(text) {
		out.NextOffsetBytes = nil
	}
	return out, nil
}

// pieceOfDocument returns the longest prefix of text, in whole characters, that fits in room bytes when escaped for JSON.
func pieceOfDocument(text string, room int) string {
	for at, r := range text {
		switch {
		case r == '"' || r == '\\' || r == '\n' || r == '\r' || r == '\t':
			room -= len(`\n`)
		case r < ' ' || r == '<' || r == '>' || r == '&' || r == '\u2028' || r == '\u2029':
			room -= len(`\u0000`)
		default:
			room -= utf8.RuneLen(r)
		}
		if room < 0 {
			return text[:at]
		}
	}
	return text
}

type writeDocumentArguments struct {
	Key            string  `json:"key" minLength:"1" maxLength:"64" doc:"A short name in letters, digits and hyphens, such as plan"`
	Title          *string `json:"title,omitempty" maxLength:"200" doc:"Leave out to keep the present one"`
	Body           string  `json:"body" doc:"The whole text, in Markdown; at most 512 KiB"`
	BaseRevisionID string  `json:"baseRevisionId,omitempty" maxLength:"100" doc:"The revisionId that you read or last wrote; leave out for a new document"`
	ChangeSummary  string  `json:"changeSummary,omitempty" maxLength:"500" doc:"What changed, in a line"`
}

type writeDocumentResult struct {
	OK       bool         `json:"ok"`
	Document documentInfo `json:"document"`
}

func (a *Authority) writeDocument(ctx context.Context, c call, in writeDocumentArguments) (writeDocumentResult, error) {
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, task db.Issue) (writeDocumentResult, error) {
		written, err := document.Write(ctx, tx, c.actor, task, in.Key, document.Content{
			Title: in.Title, Body: in.Body, BaseRevisionID: &in.BaseRevisionID, ChangeSummary: in.ChangeSummary,
		})
		return writeDocumentResult{OK: true, Document: infoOfDocument(written)}, err
	})
}
