package api

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/store"
)

type photoFields struct {
	Title string   `json:"title"`
	Width int      `json:"width,omitempty"`
	Tags  []string `json:"tags,omitempty"`
}

type photo struct {
	Fields photoFields `json:"fields"`
	File   *upload     `json:"file"`
	Text   string      `json:"text"`
}

// formOf builds a multipart form from alternating field names and values.
func formOf(pairs ...string) (contentType string, content []byte) {
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[0] != fileField {
			_ = form.WriteField(pair[0], pair[1])
		} else if part, err := form.CreateFormFile(fileField, "dir/é.png"); err == nil {
			_, _ = io.WriteString(part, pair[1])
		}
	}
	_ = form.Close()
	return form.FormDataContentType(), out.Bytes()
}

func TestAnUploadReachesItsHandlerWithTypedFieldsOrIsRefused(t *testing.T) {
	a := New(Config{Store: &store.Store{}, TempDir: t.TempDir()})
	serveBody(a, route.Post[photoFields, photo]("/api/assets"), operation{policy: control.PolicyWrite, upload: &uploadSpec{maxBytes: 1 << 20}},
		func(_ context.Context, r request, in photoFields) (photo, error) {
			text, err := io.ReadAll(io.LimitReader(r.upload.content(), 10))
			return photo{in, r.upload, string(text)}, err
		})
	post := func(contentType string, content []byte) *httptest.ResponseRecorder {
		r := httptest.NewRequestWithContext(control.WithActor(t.Context(), control.Actor{Operator: true}),
			http.MethodPost, "/api/assets", bytes.NewReader(content))
		r.Header.Set("Content-Type", contentType)
		answer := httptest.NewRecorder()
		a.ServeHTTP(answer, r)
		return answer
	}
	want := `{"fields":{"title":"7","width":7,"tags":["a","b"]},` +
		`"file":{"name":"é.png","contentType":"application/octet-stream","size":5,"sha256":"` +
		manifest.Digest([]byte("bytes")) + `"},"text":"bytes"}`
	for _, tags := range [][]string{{"tags", "a", "tags", "b"}, {"tags", `["a","b"]`}} {
		if got := post(formOf(append(tags, "title", "7", "file", "bytes", "width", "7")...)).Body.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	full := strings.Repeat("x", 1<<20)
	kind, whole := formOf("title", "T", "file", full)
	for name, c := range map[string]struct {
		answer *httptest.ResponseRecorder
		status int
	}{
		"at the limit":    {post(kind, whole), 200},
		"past the limit":  {post(formOf("title", "T", "file", full+"x")), 413},
		"a long field":    {post(formOf("title", full+"x", "file", "")), 413},
		"cut short":       {post(kind, whole[:len(whole)-100]), 400},
		"JSON":            {post("application/json", []byte(`{"title":"T"}`)), 400},
		"no file":         {post(formOf("title", "T")), 400},
		"two files":       {post(formOf("title", "T", "file", "", "file", "")), 400},
		"a missing field": {post(formOf("file", "")), 400},
		"a strange field": {post(formOf("title", "T", "file", "", "other", "")), 400},
		"a field twice":   {post(formOf("title", "T", "title", "U", "file", "")), 400},
		"a wrong type":    {post(formOf("title", "T", "width", "wide", "file", "")), 400},
		"NUL":             {post(formOf("title", "\x00", "file", "")), 400},
	} {
		if c.answer.Code != c.status {
			t.Errorf("%s: got %d %s, want %d", name, c.answer.Code, c.answer.Body, c.status)
		}
	}
	if left, err := os.ReadDir(a.TempDir); err != nil || len(left) > 0 {
		t.Errorf("the uploads left %v (%v)", left, err)
	}
	catalog := a.Catalog()
	entry := catalog[len(catalog)-1]
	if described, _ := json.Marshal(entry.Upload); string(described) != `{"field":"file","maxBytes":1048576,"required":true}` ||
		entry.RequestBody.Properties["title"] == nil {
		t.Errorf("the catalog has %+v", entry)
	}
}
