package egress

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/wire"
)

const (
	// maxRequestBytes is above what any vendor accepts.
	maxRequestBytes = 128 << 20
	maxErrorBytes   = 1 << 20
	// firstBufferBytes is the most that a request gets for announcing its length.
	firstBufferBytes = 8 << 20
	// maxCalls is how many are under way at once, and so how many a run can start past its budget. Further ones wait.
	maxCalls = 16

	// keyParameter is where Google's older clients put the key.
	keyParameter = "key"
)

// keyHeaders are where the vendors' clients put the key.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}

// ModelGateway stands between an agent and one model endpoint. The agent holds only a stand-in for the key.
//
// It passes on model calls and nothing else. With the rest of a vendor's API, a key can read the account's files, or
// start batches whose cost Belay would never see.
type ModelGateway struct {
	Outbound *Outbound
	// Endpoint is the base URL that the key is for. The gateway serves the same paths.
	Endpoint     *url.URL
	Key, StandIn string
	// Admit is called before each call, and refuses it with an error.
	Admit func(ctx context.Context) error
	// Count is called with what a call has used, before the agent has the end of its answer. It may be called more than
	// once for a call, each time with what is new. estimated means that the endpoint did not say.
	Count func(model string, used wire.Usage, estimated bool)
	// Ended, if set, is told of each call whether the endpoint failed it, as opposed to answering it or refusing what it asked for.
	Ended func(failed bool)
}

// Serve answers calls until ctx ends.
func (g *ModelGateway) Serve(ctx context.Context, listener net.Listener) {
	serve(ctx, listener, g, maxCalls)
}

// URL is the base URL to give the agent, for the gateway on that listener.
func (g *ModelGateway) URL(listener net.Listener) string {
	return "http://" + listener.Addr().String() + strings.TrimSuffix(g.Endpoint.EscapedPath(), "/")
}

// ServeHTTP passes one call on.
func (g *ModelGateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, below := strings.CutPrefix(r.URL.Path, strings.TrimSuffix(g.Endpoint.Path, "/"))
	spoken, known := protocolOf(r.Method, path)
	switch {
	case !g.swapKey(r):
		refuseCall(w, http.StatusUnauthorized, "Belay's gateway takes only the key that this run was given")
		return
	case r.Header.Get("Upgrade") != "":
		// This status makes Codex use plain HTTP in place of a WebSocket.
		refuseCall(w, http.StatusUpgradeRequired, "Belay's gateway takes only plain HTTP")
		return
	case !below || !known:
		refuseCall(w, http.StatusNotFound, "Belay's gateway passes on only model calls, and this is not one")
		return
	}
	if err := g.Admit(r.Context()); err != nil {
		refuseCall(w, http.StatusPaymentRequired, "Belay refuses more model calls: "+err.Error())
		return
	}
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), firstBufferBytes)) + bytes.MinRead)
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxRequestBytes)); err != nil {
		refuseCall(w, http.StatusRequestEntityTooLarge, "Belay's gateway could not read the request, which may have 128 MiB at most")
		return
	}
	if spoken == responses && asksForBackground(body.Bytes()) {
		refuseCall(w, http.StatusBadRequest, "Belay's gateway passes on no background response, since it could not count its usage")
		return
	}
	if strings.Trim(g.Endpoint.Path, "/") == "" && path == "/messages" {
		r.URL.Path = "/v1/messages" // the AI SDK, on which opencode is built, expects the version in its base URL
	}
	g.pass(w, r, newCall(spoken, path, body.Bytes(), g.Count))
}

// swapKey replaces the stand-in with the key, and reports whether the request had the stand-in.
func (g *ModelGateway) swapKey(r *http.Request) (found bool) {
	isStandIn := func(text string) bool { return subtle.ConstantTimeCompare([]byte(text), []byte(g.StandIn)) == 1 }
	for _, name := range keyHeaders {
		value := r.Header.Get(name)
		if key := value[strings.LastIndex(value, " ")+1:]; isStandIn(key) {
			r.Header.Set(name, strings.TrimSuffix(value, key)+g.Key)
			found = true
		}
	}
	if query := r.URL.Query(); isStandIn(query.Get(keyParameter)) {
		// The header is equal to the parameter, and stays out of logs and error messages.
		query.Del(keyParameter)
		r.URL.RawQuery = query.Encode()
		r.Header.Set("X-Goog-Api-Key", g.Key)
		found = true
	}
	return found
}

func (g *ModelGateway) pass(w http.ResponseWriter, r *http.Request, c *call) {
	var sent atomic.Bool
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}))
	(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: g.Endpoint.Scheme, Host: g.Endpoint.Host, RawQuery: g.Endpoint.RawQuery})
			out := request.Out
			out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.request)), nil }
			out.Body, out.ContentLength, out.TransferEncoding = http.NoBody, int64(len(c.request)), nil
			if len(c.request) > 0 {
				out.Body, _ = out.GetBody()
			}
			out.Header.Set("Accept-Encoding", "identity") // the gateway must be able to read the answer
		},
		ModifyResponse: func(response *http.Response) error {
			g.ended(c, response.StatusCode >= http.StatusInternalServerError || slices.Contains(endpointRefusals, response.StatusCode))
			if response.StatusCode >= http.StatusMultipleChoices {
				return g.hideKey(response)
			}
			c.meter(response)
			return nil
		},
		Transport: g.Outbound, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if r.Context().Err() == nil {
				g.ended(c, true)
			}
			if sent.Load() && r.Context().Err() != nil && c.protocol != free {
				c.finish()
			}
			refuseCall(w, http.StatusBadGateway, mask.New(g.Key).String(fmt.Sprintf("Belay could not reach %s: %v", g.Endpoint.Host, err)))
		},
	}).ServeHTTP(w, r)
}

// endpointRefusals are the statuses below 500 that are about the account, the model or the load, and not about the request.
var endpointRefusals = []int{
	http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusNotFound, http.StatusRequestTimeout,
	http.StatusTooManyRequests,
}

func (g *ModelGateway) ended(c *call, failed bool) {
	if g.Ended != nil && c.protocol != free {
		g.Ended(failed)
	}
}

// hideKey masks the key in an error, since endpoints quote a key that they refuse.
func (g *ModelGateway) hideKey(response *http.Response) error {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	_ = response.Body.Close()
	masker := mask.New(g.Key)
	body = masker.Bytes(body)
	for _, values := range response.Header {
		for i := range values {
			values[i] = masker.String(values[i])
		}
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}

// callError is an error body that the clients of every vendor can show.
type callError struct {
	Type  string `json:"type"`
	Error struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
}

func refuseCall(w http.ResponseWriter, status int, message string) {
	body := callError{Type: "error"}
	body.Error.Type, body.Error.Message = "belay_gateway_error", message
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the agent may be gone
}
