package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/jsonx"
)

const (
	multipartType = "multipart/form-data"
	fileField     = "file"
	maxFormParts  = 1100
)

// uploadSpec lets an operation take a multipart form with one file. The form's other fields become
// the operation's JSON body, so one type describes and validates both ways of calling it.
type uploadSpec struct {
	maxBytes int64
	// optional lets the operation be called with plain JSON too.
	optional bool
}

// upload is an uploaded file, which can be read until the handler returns. It is kept in an unlinked temporary file, so not
// even a crash leaves it behind.
type upload struct {
	Name        string `json:"name"`
	ContentType string `json:"contentType"`
	Size        int64  `json:"size"`
	SHA256      string `json:"sha256"`

	file *os.File
}

// content reads the file from its start.
func (u *upload) content() *io.SectionReader { return io.NewSectionReader(u.file, 0, u.Size) }

func (u *upload) discard() {
	if u != nil {
		_ = u.file.Close()
	}
}

// readBody reads a JSON or multipart body. The result identity is a representation of the body that is used to check that a
// request with a repeated Idempotency-Key is the same request.
func (a *API) readBody(op *operation, w http.ResponseWriter, r *http.Request) (identity []byte, file *upload, err error) {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if op.upload == nil || op.upload.optional && kind != multipartType {
		identity, err = readJSON(w, r, op.maxBody)
		return identity, nil, err
	}
	f := form{op: op, tempDir: a.TempDir, fields: map[string][]string{}}
	if err := f.read(w, r); err != nil {
		return nil, f.file, err
	}
	fields := jsonx.Bytes(f.asJSON())
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(fields)), int64(len(fields))
	r.Header.Set("Content-Type", "application/json")
	return jsonx.Bytes(struct {
		Fields json.RawMessage `json:"fields"`
		File   *upload         `json:"file"`
	}{fields, f.file}), f.file, jsonx.Check("the form", fields)
}

// documentUpload adds the multipart form to the operation's OpenAPI entry, and records the form's fields in op.
func (a *API) documentUpload(op *operation) {
	documented := a.documented(op)
	if documented.RequestBody == nil {
		documented.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{}}
	}
	content := documented.RequestBody.Content
	schema := &huma.Schema{Type: huma.TypeObject, Required: []string{fileField}, Properties: map[string]*huma.Schema{
		fileField: {Type: huma.TypeString, Format: "binary", Description: fmt.Sprintf("At most %d MiB", op.upload.maxBytes>>20)},
	}}
	if plain := content["application/json"]; plain != nil {
		fields := jsonx.Inline(a.huma.OpenAPI().Components.Schemas, plain.Schema)
		op.fields, schema.Required = fields.Properties, slices.Concat(schema.Required, fields.Required)
		for name, field := range fields.Properties {
			schema.Properties[name] = field
		}
	}
	if !op.upload.optional {
		delete(content, "application/json")
	}
	content[multipartType] = &huma.MediaType{Schema: schema}
}

func (op *operation) catalogUpload() *authority.Upload {
	if op.upload == nil {
		return nil
	}
	return &authority.Upload{Field: fileField, MaxBytes: op.upload.maxBytes, Required: !op.upload.optional}
}
