package api

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/textfile"
)

// form holds the state of reading a multipart body.
type form struct {
	op      *operation
	tempDir string

	file       *upload
	fields     map[string][]string
	fieldBytes int64
}

func (f *form) read(w http.ResponseWriter, r *http.Request) error {
	limit := f.op.upload.maxBytes + 2*f.op.maxBody // for the fields and the framing
	if r.ContentLength > limit {
		return f.tooLarge()
	}
	deadlines := http.NewResponseController(w)
	defer func() { _ = deadlines.SetReadDeadline(time.Time{}) }()
	r.Body = http.MaxBytesReader(w, idleTimeoutBody{r.Body, deadlines}, limit)
	parts, err := r.MultipartReader()
	if err != nil {
		return fault.New(fault.Invalid, "this operation takes %s, with the upload in the field file", multipartType)
	}
	for range maxFormParts {
		part, err := parts.NextPart()
		switch {
		case err == io.EOF && f.file == nil: //nolint:errorlint // a wrapped EOF is a body that was cut short
			return fault.New(fault.Invalid, "the form has no field file; send the upload in it")
		case err == io.EOF: //nolint:errorlint // as above
			return nil
		case err != nil:
			return f.readFailure(err)
		case part.FormName() == fileField:
			err = f.readFile(part)
		default:
			err = f.readField(part)
		}
		if err != nil {
			return err
		}
	}
	return fault.New(fault.TooLarge, "the form has too many fields; send a list as one JSON array")
}

func (f *form) readFile(part *multipart.Part) error {
	name, kind := part.FileName(), part.Header.Get("Content-Type")
	switch {
	case f.file != nil:
		return fault.New(fault.Invalid, "the form has more than one file; send one in each request")
	case !textfile.IsText(name+kind) || len(name) > 1024 || len(kind) > 255:
		return fault.New(fault.Invalid, "the file's name or type is too long, or is not UTF-8 text; rename it")
	}
	file, err := os.CreateTemp(f.tempDir, "upload-")
	if err != nil {
		return fmt.Errorf("make room for an upload: %w", err)
	}
	f.file = &upload{Name: name, ContentType: kind, file: file}
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	hash := sha256.New()
	if f.file.Size, err = io.Copy(io.MultiWriter(file, hash), io.LimitReader(part, f.op.upload.maxBytes+1)); err != nil {
		return f.readFailure(err)
	}
	if f.file.Size > f.op.upload.maxBytes {
		return f.tooLarge()
	}
	f.file.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return nil
}

func (f *form) readField(part *multipart.Part) error {
	name := part.FormName()
	if f.op.fields[name] == nil {
		return fault.New(fault.Invalid, "the form's field %.100q is not one of this operation's; the upload goes in the field file", name)
	}
	value, err := io.ReadAll(io.LimitReader(part, f.op.maxBody-f.fieldBytes+1))
	f.fieldBytes += int64(len(value))
	switch {
	case err != nil:
		return f.readFailure(err)
	case f.fieldBytes > f.op.maxBody:
		return fault.New(fault.TooLarge, "the form's text fields are over this operation's limit of %d MiB", f.op.maxBody>>20)
	case !textfile.IsText(string(value)):
		return fault.New(fault.Invalid, "the form's field %s holds NUL or bytes that are not UTF-8", name)
	case len(f.fields[name]) > 0 && f.op.fields[name].Type != huma.TypeArray:
		return fault.New(fault.Invalid, "the form's field %s is given more than once; give it once", name)
	}
	f.fields[name] = append(f.fields[name], string(value))
	return nil
}

func (f *form) tooLarge() error {
	return fault.New(fault.TooLarge, "the upload is over this operation's limit of %d MiB", f.op.upload.maxBytes>>20)
}

func (f *form) readFailure(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return f.tooLarge()
	}
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		return fmt.Errorf("keep an upload: %w", err)
	}
	return fault.New(fault.Invalid, "the form did not arrive whole, or is not %s; send it again", multipartType)
}

// asJSON converts the form's fields to the types in the operation's schema. A list can be sent as one JSON array, or by
// repeating the field.
func (f *form) asJSON() map[string]any {
	body := map[string]any{}
	for name, values := range f.fields {
		schema := f.op.fields[name]
		if schema.Type != huma.TypeArray || len(values) == 1 && strings.HasPrefix(values[0], "[") && json.Valid([]byte(values[0])) {
			body[name] = typed(schema, values[0])
			continue
		}
		items := make([]any, len(values))
		for i, value := range values {
			items[i] = typed(schema.Items, value)
		}
		body[name] = items
	}
	return body
}

// typed returns a form value as raw JSON, or as a string if the schema's type is string. Invalid JSON is also returned as a
// string, which validation then refuses.
func typed(schema *huma.Schema, value string) any {
	if schema.Type == huma.TypeString || !json.Valid([]byte(value)) {
		return value
	}
	return json.RawMessage(value)
}

// idleTimeoutBody is a request body that extends the read deadline at each read. An upload therefore has no overall time
// limit, but fails if it stalls.
type idleTimeoutBody struct {
	io.ReadCloser
	deadlines *http.ResponseController
}

func (b idleTimeoutBody) Read(p []byte) (int, error) {
	_ = b.deadlines.SetReadDeadline(time.Now().Add(bodyTimeout)) // a call in process has no deadlines
	return b.ReadCloser.Read(p)
}
