package authority

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/fault"
)

type fileArgument struct {
	Field      string `json:"field,omitempty" maxLength:"100" pattern:"^[\\w.-]*$" patternDescription:"a form field's name" doc:"The form's field; by default the operation's upload.field"`
	Path       string `json:"path,omitempty" maxLength:"4096" doc:"A regular file, from the root of your workspace"`
	ArtifactID string `json:"artifactId,omitempty" maxLength:"100" doc:"An asset of your project, in place of path"`
}

func checkFiles(op Operation, files []fileArgument) error {
	switch {
	case op.Upload == nil && len(files) > 0:
		return fault.New(fault.Invalid, "files: %s takes none; leave files out", op.ID)
	case op.Upload != nil && op.Upload.Required && len(files) == 0:
		return fault.New(fault.Invalid, `files: %s needs a file; give one, as in [{"path": "report.pdf"}]`, op.ID)
	}
	for i, file := range files {
		if (file.Path == "") == (file.ArtifactID == "") {
			return fault.New(fault.Invalid, "files[%d] must have either path or artifactId", i)
		}
	}
	return nil
}

// serveForm serves the request with the call's files and body as a multipart form, which is streamed while the route reads
// it. If a file cannot be read, the call fails with that error, whatever the route answered to the truncated form.
func (a *Authority) serveForm(c call, op Operation, in callArguments, answer *response, request *http.Request) error {
	body, feed := io.Pipe()
	form := multipart.NewWriter(feed)
	request.Body, request.ContentLength = body, -1
	request.Header.Set("Content-Type", form.FormDataContentType())
	written := make(chan error, 1)
	go func() {
		err := a.writeForm(request.Context(), c.actor, op, in, form)
		_ = feed.CloseWithError(err)
		written <- err
	}()
	a.API.ServeHTTP(answer, request)
	_ = body.Close()
	if err := <-written; !errors.Is(err, io.ErrClosedPipe) {
		return err
	}
	return nil
}

func (a *Authority) writeForm(ctx context.Context, actor control.Actor, op Operation, in callArguments, form *multipart.Writer) error {
	var fields jsonObject
	_ = json.Unmarshal(in.Body.RawMessage, &fields) // validated as an object, or absent
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, isScalar := scalar(fields[name])
		if !isScalar {
			if value = string(fields[name]); value == "null" {
				continue
			}
		}
		if err := form.WriteField(name, value); err != nil {
			return err
		}
	}
	room := min(op.Upload.MaxBytes, asset.MaxUploadBytes)
	for i, given := range in.Files {
		given.Field = cmp.Or(given.Field, op.Upload.Field)
		size, err := a.writeFile(ctx, actor, fmt.Sprintf("files[%d]", i), given, room, form)
		if err != nil {
			return err
		}
		room -= size
	}
	// Recheck the binding, since reading the files took time. A route that rejects the form never reaches control.Write,
	// which would recheck it.
	if _, err := control.Bind(ctx, a.Store.Queries, actor.RunID()); err != nil {
		return err
	}
	return form.Close()
}

func (a *Authority) writeFile(
	ctx context.Context, actor control.Actor, argument string, given fileArgument, room int64, form *multipart.Writer,
) (int64, error) {
	var file asset.File
	var err error
	if given.Path != "" {
		file, err = a.openWorkspaceFile(ctx, argument+".path", given.Path, room)
	} else if file, err = a.openArtifact(ctx, actor, given.ArtifactID, room); err != nil {
		err = prefixArgument(argument+".artifactId", err)
	}
	if err != nil {
		return 0, err
	}
	if content, ok := file.Content.(io.Closer); ok {
		defer content.Close()
	}
	part, err := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(given.Field, asset.SafeName(file.Name))}, "Content-Type": {file.ContentType},
	})
	if err != nil {
		return 0, err
	}
	return io.Copy(part, file.Content)
}

func (a *Authority) openArtifact(ctx context.Context, actor control.Actor, id string, maxBytes int64) (asset.File, error) {
	found, err := a.Assets.Get(ctx, actor, id)
	if err != nil {
		return asset.File{}, err
	}
	if found.ByteSize > maxBytes {
		return asset.File{}, fault.New(fault.TooLarge, "the asset is over the limit of %d MiB; refer to it by its id", maxBytes>>20)
	}
	content, err := a.Assets.Open(ctx, found, 0, found.ByteSize)
	return asset.File{Name: found.Name, ContentType: found.ContentType, Content: content}, err
}
