package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/textfile"
)

const bodyTimeout = time.Minute

func checkURL(r *http.Request) error {
	if !textfile.IsText(r.URL.Path) {
		return fault.New(fault.Invalid, "the path holds NUL or bytes that are not UTF-8")
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fault.New(fault.Invalid, "the query string is malformed; percent-encode its values")
	}
	for name, values := range query {
		if !textfile.IsText(name) || !textfile.IsText(strings.Join(values, "")) {
			return fault.New(fault.Invalid, "query.%s holds NUL or bytes that are not UTF-8", stringx.Storable(stringx.Clip(name, 100)))
		}
		if len(values) > 1 {
			return fault.New(fault.Invalid, "query.%s is given more than once; give it once, with commas between the values of a list",
				stringx.Clip(name, 100))
		}
	}
	return nil
}

func readBytes(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return fault.New(fault.TooLarge, "the body is over this operation's limit of %d MiB", limit>>20)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	deadlines := http.NewResponseController(w)
	_ = deadlines.SetReadDeadline(time.Now().Add(bodyTimeout)) // a call in process has no deadlines
	content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	_ = deadlines.SetReadDeadline(time.Time{})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the body did not arrive whole; send it again")
	}
	return content, nil
}

// readJSON reads and checks the request's body, and then replaces r.Body so that the handler can read it again. The body is
// treated as JSON whatever its Content-Type, since curl -d sends a form's content type by default.
func readJSON(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	content, err := readBytes(w, r, limit)
	if err != nil {
		return nil, err
	}
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	if string(bytes.TrimSpace(content)) == "null" {
		content = nil
	}
	r.Body = io.NopCloser(bytes.NewReader(content))
	r.Header.Set("Content-Type", "application/json")
	return content, jsonx.Check("the body", content)
}

// canonical normalizes JSON's spacing and key order. Invalid JSON is returned unchanged, for the handler to refuse.
func canonical(content []byte) []byte {
	if form, err := manifest.Canonical(json.RawMessage(content)); err == nil {
		return form
	}
	return content
}
