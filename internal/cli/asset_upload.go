package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/textproto"
	"os"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// checkUpload refuses a path that cannot be uploaded. It does not open the file, which may be a pipe.
func checkUpload(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return unreadableUpload(path, err)
	case info.IsDir():
		return fault.New(fault.Invalid, "%s is a folder; pack it into an archive first", path)
	case info.Size() > asset.MaxUploadBytes:
		return fault.New(fault.TooLarge, "%s is over the limit of %d MiB; compress it or send a part", path, asset.MaxUploadBytes>>20)
	}
	return nil
}

func unreadableUpload(path string, err error) error {
	return fault.New(fault.Invalid, "cannot read %s: %w; check the path, and that you may read it", path, errors.Unwrap(err))
}

// uploadFile streams the file at path as a multipart form to a route of the chosen company. The form includes the title
// unless that is empty.
func uploadFile[Body, Out any](
	ctx context.Context, s *session, path, title string, at route.Endpoint[Body, Out], params ...string,
) (none Out, err error) {
	if err := checkUpload(path); err != nil {
		return none, err
	}
	file, err := os.Open(path)
	if err != nil {
		return none, unreadableUpload(path, err)
	}
	defer file.Close()
	request, err := inCompany(ctx, s, at, params...)
	if err != nil {
		return none, err
	}
	// Buffer only the multipart text that comes before and after the file's content, and stream the file between the two.
	// Writes to a buffer cannot fail.
	var framing bytes.Buffer
	form := multipart.NewWriter(&framing)
	if title != "" {
		_ = form.WriteField("title", title)
	}
	_, _ = form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition("file", asset.SafeName(path))}})
	opening := int64(framing.Len())
	_ = form.Close()
	progress := s.app.showProgress("Uploading " + path)
	defer progress.end()
	body := io.MultiReader(io.LimitReader(&framing, opening), io.TeeReader(file, progress), &framing)
	return client.Upload(ctx, s.Client, request, form.FormDataContentType(), body)
}
