package api

import (
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerAssets() {
	oneFile := &uploadSpec{maxBytes: asset.MaxUploadBytes}
	serve(a, route.UploadAsset, operation{
		policy: control.PolicyWrite, status: http.StatusCreated, summary: "Upload a file as an asset", upload: oneFile,
	}, func(ctx context.Context, r request, _ route.None) (asset.Asset, error) {
		return a.Assets.Create(ctx, r.actor, r.id(), r.upload.asFile())
	})
	paged(a, route.ListAssets, operation{
		policy: control.PolicyRead, summary: "List assets", description: "Uploaded files and captured results.",
	}, a.Assets.List)
	plain(a, route.GetAsset, operation{
		policy: control.PolicyRead, summary: "Get an asset", description: "Its name, type, size and hash.",
	}, a.Assets.Get)
	plain(a, route.DeleteAsset, operation{
		policy: control.PolicyWrite, summary: "Delete an asset", description: "Deleting a captured result frees its space.",
	}, a.Assets.Delete)
	register(a, route.GetAssetContent.Operation, operation{
		policy: control.PolicyRead, summary: "Download or read the content of an asset",
		description: "The bytes of a file, an attachment or an artifact. It serves one Range; with call_api, page text with responseText.",
	}, a.assetContent)
	a.documentContent(a.operations[route.GetAssetContent.ID()])

	serveBody(a, route.Attach, operation{
		policy: control.PolicyWrite, status: http.StatusCreated,
		summary: "Attach a file to an issue", tool: "register_deliverable", upload: oneFile,
	}, func(ctx context.Context, r request, in asset.AttachmentDraft) (asset.Attachment, error) {
		return a.Assets.Attach(ctx, r.actor, r.id(), r.params[1], in, r.upload.asFile())
	})
	servePage(a, route.ListAttachments, operation{
		policy: control.PolicyRead, summary: "List an issue's attachments", description: "The files that are attached to it.",
	}, func(ctx context.Context, r request, in control.PageRequest) (control.Page[asset.Attachment], error) {
		return a.Assets.Attachments(ctx, r.actor, r.id(), r.params[1], in)
	})
	plain(a, route.GetAttachment, operation{policy: control.PolicyRead, summary: "Get an attachment"}, a.Assets.GetAttachment)
	plain(a, route.DeleteAttachment, operation{
		policy: control.PolicyWrite, summary: "Delete an attachment", description: "Its asset goes with it.",
	}, a.Assets.Detach)

	plain(a, route.GetCaptureUsage, operation{
		policy: control.PolicyLifecycle, summary: "Get the storage quota that a run's large results have used",
	}, a.Captures.Usage)
}

func (u *upload) asFile() asset.File {
	return asset.File{Name: u.Name, ContentType: u.ContentType, Content: u.content()}
}

type contentQuery struct {
	Range   string `header:"Range" doc:"One range, as in bytes=0-99"`
	IfRange string `header:"If-Range" doc:"An ETag; if it is not the asset's, Range is ignored"`
}

func (a *API) assetContent(ctx context.Context, r request, in *contentQuery) (*huma.StreamResponse, error) {
	found, err := a.Assets.Get(ctx, r.actor, r.id())
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		request, w := humago.Unwrap(hctx)
		if err := a.serveContent(w, request, found, *in); err != nil {
			WriteError(w, a.failure(ctx, a.operations[route.GetAssetContent.ID()], err))
		}
	}}, nil
}

// serveContent writes an asset, or a range of it. It returns an error only if it has not yet written a response.
func (a *API) serveContent(w http.ResponseWriter, r *http.Request, of asset.Asset, in contentQuery) (err error) {
	header, tag := w.Header(), strconv.Quote(of.SHA256)
	part, status := asset.Range{Length: of.ByteSize}, http.StatusOK
	if in.Range != "" && (in.IfRange == "" || in.IfRange == tag) {
		status = http.StatusPartialContent
		if part, err = asset.ParseRange(in.Range, of.ByteSize); fault.Is(err, fault.RangeNotSatisfiable) {
			header.Set("Content-Range", fmt.Sprintf("bytes */%d", of.ByteSize))
			return err
		}
	}
	content, err := a.Assets.Open(r.Context(), of, part.Offset, part.Length)
	if err != nil {
		return err
	}
	defer content.Close()
	if status == http.StatusPartialContent {
		header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", part.Offset, part.Offset+part.Length-1, of.ByteSize))
	}
	header.Set("Content-Type", of.ContentType)
	header.Set("Content-Length", strconv.FormatInt(part.Length, 10))
	header.Set("Accept-Ranges", "bytes")
	header.Set("ETag", tag)
	// An agent chose these bytes, so a browser must never run them as a page of this origin.
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": of.Name}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	w.WriteHeader(status)
	if r.Method != http.MethodHead {
		a.copyWhileAuthenticated(r.Context(), w, content)
	}
	return nil
}

// recheckBytes is how much of a download is sent between two checks of the caller's token.
const recheckBytes = 1 << 20

// copyWhileAuthenticated sends content until it ends, a write fails or the caller's token is revoked. In the last two cases
// the client sees a body shorter than Content-Length.
func (a *API) copyWhileAuthenticated(ctx context.Context, w io.Writer, content io.Reader) {
	for {
		if _, err := io.CopyN(w, content, recheckBytes); err != nil {
			return
		}
		if err := requestFrom(ctx).actor.StillAuthenticated(ctx, a.Store.Queries); err != nil {
			return
		}
	}
}

func (a *API) documentContent(op *operation) {
	content := map[string]*huma.MediaType{"*/*": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}
	responses := a.documented(op).Responses
	responses["200"] = &huma.Response{Description: "The whole content", Content: content}
	responses["206"] = &huma.Response{Description: "The range", Content: content}
}
