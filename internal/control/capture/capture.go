// Package capture turns a response that is too large to show, or binary, into an asset, within the
// quotas of its run and its company. It also cuts text into pages.
package capture

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/store"
)

// Limits bound what is captured.
type Limits struct {
	ResponseBytes, RunBytes, CompanyBytes int64
	// Stall is the longest wait for the source's next bytes, and Total the timeout for the whole capture.
	Stall, Total time.Duration
}

// DefaultLimits apply unless the operator sets others.
var DefaultLimits = Limits{
	ResponseBytes: 1 << 30, RunBytes: 4 << 30, CompanyBytes: 20 << 30, Stall: 30 * time.Second, Total: 10 * time.Minute,
}

// Writer runs write transactions. *store.Store implements it.
type Writer interface {
	Write(ctx context.Context, companyID string, fn func(context.Context, *store.Tx) error) error
}

// Service captures responses.
type Service struct {
	Assets *asset.Service
	Writer Writer
	Limits Limits

	receipts singleflight.Group
}

// Source is a response to capture.
type Source struct {
	// Name is the name that the asset gets.
	Name, ContentType string
	// Length is the declared size, or at most 0 if there is none.
	Length int64
	// A Read on Body may still be blocked after Take has returned on a timeout or a limit. The caller must close Body to end it.
	Body io.Reader
	// AlsoCommit, if set, runs in the transaction that commits the asset. It may return ErrSuperseded.
	AlsoCommit func(context.Context, *store.Tx, Result) error
}

// ErrSuperseded means that another capture of the same response committed first. The losing capture is not charged to any quota.
var ErrSuperseded = errors.New("the response has been captured already")

// Result is the outcome of a capture: inline text, a reference to an artifact, or a failure.
type Result struct {
	// Inline is not nil if the response is text that is small enough to show.
	Inline []byte `json:"-"`

	Artifact *Artifact `json:"artifact,omitempty"`
	ByteSize *int64    `json:"byteSize,omitempty"`
	Preview  string    `json:"preview,omitempty"`

	Failure Failure `json:"error,omitempty"`
	// Hint tells a model what to do next.
	Hint string `json:"hint,omitempty"`
}

// Artifact refers to an asset.
type Artifact struct {
	ArtifactID  string `json:"artifactId"`
	ContentType string `json:"contentType"`
	ByteSize    int64  `json:"byteSize"`
	SHA256      string `json:"sha256"`
}

// Reference is the result that points to an asset whose content starts with head.
func Reference(to asset.Asset, head []byte) Result {
	result := Result{
		Artifact: &Artifact{ArtifactID: to.ID, ContentType: to.ContentType, ByteSize: to.ByteSize, SHA256: to.SHA256},
		ByteSize: &to.ByteSize, Preview: preview(to.ContentType, head),
	}
	if result.Preview != "" {
		result.Hint = "To read on, use call_api with GET /api/assets/{assetId}/content, this artifactId as assetId, and responseText."
	}
	return result
}

// Capture reads a response for a run, in constant memory, and returns it inline or saves it as an asset. A failure to save it
// is reported in Result.Failure. The only error that Take returns is ErrSuperseded.
func (s *Service) Capture(ctx context.Context, actor control.Actor, source Source) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Limits.Total)
	defer cancel()
	body := newBoundedReader(ctx, source.Body, source.Length, s.Limits.Stall)
	defer body.close()

	head, err := io.ReadAll(io.LimitReader(body, run.InlineBytes+1))
	if err != nil {
		return TransportFailure.Result(), nil //nolint:nilerr // a broken stream is a result
	}
	contentType := asset.ContentType(source.ContentType, source.Name, head)
	if len(head) == 0 || len(head) <= run.InlineBytes && IsText(contentType, head) {
		return Result{Inline: head}, nil
	}
	r := &reservation{
		Service: s, actor: actor, declared: source.Length,
		row: asset.NewRow(actor, actor.CompanyID, asset.KindCapture, source.Name, contentType),
	}
	result, err := r.save(ctx, io.MultiReader(bytes.NewReader(head), body), head, source.AlsoCommit)
	if failure, failed := errors.AsType[Failure](err); failed {
		result, err = failure.Result(), nil
		result.Preview = preview(contentType, head)
		if source.Length > 0 {
			result.ByteSize = &source.Length
		}
	}
	return result, err
}
