package gateway

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
)

// MaxBodyBytes limits a request's body. It is slightly above the largest body that the API accepts, which is a project's.
const MaxBodyBytes = 16<<20 + 64<<10

type callBody struct {
	CallID    string          `json:"callId"`
	Arguments json.RawMessage `json:"arguments"`
}

// NewCallID makes an id for a call that came without one.
func NewCallID() string { return "call_" + strings.ToLower(rand.Text()) }

func (g *Gateway) list(w http.ResponseWriter, _ *http.Request) {
	respond(w, http.StatusOK, append([]manifest.ToolDefinition{}, g.config.Tools...))
}

func (g *Gateway) call(w http.ResponseWriter, r *http.Request) {
	body, err := readCall(w, r)
	if err != nil {
		refuse(w, err)
		return
	}
	if body.CallID == "" {
		body.CallID = NewCallID()
	}
	result, err := g.config.Call(r.Context(), body.CallID, r.PathValue("name"), body.Arguments)
	if err != nil {
		refuse(w, err)
		return
	}
	respond(w, http.StatusOK, result)
}

func readCall(w http.ResponseWriter, r *http.Request) (callBody, error) {
	var body callBody
	tooLarge := fault.New(fault.TooLarge, "the body is over the limit of 16 MiB; pass large content as a file")
	if r.ContentLength > MaxBodyBytes {
		return body, tooLarge
	}
	raw, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return body, tooLarge
	} else if err != nil {
		return body, malformed("the body was cut short")
	}
	if len(bytes.TrimSpace(raw)) == 0 {
		return body, nil
	}
	if !json.Valid(raw) {
		return body, malformed("the body is not valid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mismatch != nil && mismatch.Field == "":
		return body, malformed("the body must be an object")
	case mismatch != nil:
		return body, malformed(mismatch.Field + " must be a string")
	case err != nil:
		return body, malformed("the body has an " + strings.TrimPrefix(err.Error(), "json: "))
	case string(body.Arguments) == "null":
		body.Arguments = nil
	case body.Arguments != nil && body.Arguments[0] == '"':
		return body, malformed("arguments must be an object but is a JSON string")
	case body.Arguments != nil && body.Arguments[0] != '{':
		return body, malformed("arguments must be an object")
	}
	return body, nil
}

func malformed(problem string) error {
	return fault.New(fault.Invalid, `%s; send {"callId": "…", "arguments": {…}}`, problem)
}

func refuse(w http.ResponseWriter, err error) {
	refusal := fault.From(err)
	respond(w, refusal.HTTPStatus(), refusal)
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = jsonx.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
