// Package gateway serves one run's tools on a loopback port, to the holder of that run's token.
package gateway

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/wire"
)

// Config is what a gateway serves.
type Config struct {
	Token string
	Tools []manifest.ToolDefinition
	// Call runs a tool and returns its bare result. A refusal is a *fault.Error.
	Call func(ctx context.Context, callID, name string, arguments []byte) (json.RawMessage, error)
	// CallForModel runs a tool and returns what a model is shown. notify may be nil.
	CallForModel func(ctx context.Context, callID, name string, arguments []byte, notify Notify) Answer
	// Portable rewrites the schemas that MCP clients get into a form that every vendor takes.
	Portable bool
	// KeepAlive is how often an MCP client hears that its call goes on. Zero means the default.
	KeepAlive time.Duration
	// Usage records the run's total usage so far. A refusal is a *fault.Error.
	Usage func(model string, total wire.Usage) error
}

// Gateway is a listening endpoint.
type Gateway struct {
	config Config
	// hosts are the accepted values of the Host header. The first is the listening address.
	hosts  []string
	server *http.Server
	served chan struct{}
}

// Listen starts serving on the loopback port that listen opens.
func Listen(listen func() (net.Listener, error), config Config) (*Gateway, error) {
	if config.Token == "" {
		return nil, errors.New("the run has no token for its tool endpoint")
	}
	listener, err := listen()
	if err != nil {
		return nil, fmt.Errorf("open the run's tool endpoint: %w", err)
	}
	address := listener.Addr().String()
	g := &Gateway{
		config: config,
		hosts:  []string{address, strings.Replace(address, "127.0.0.1", "localhost", 1)},
		served: make(chan struct{}),
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /tools", g.list)
	routes.HandleFunc("POST /tools/{name}", g.call)
	routes.HandleFunc("POST /usage", g.usage)
	// The MCP handler is built on first use, so that it does not slow the start of runs that never use MCP.
	overMCP := sync.OnceValue(g.newMCP)
	routes.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) { overMCP().ServeHTTP(w, r) })
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, fault.New(fault.NotFound, "no such route; use GET /tools, POST /tools/{name}, POST /usage or /mcp"))
	})
	g.server = &http.Server{Handler: g.guard(routes), ReadHeaderTimeout: 10 * time.Second}
	go func() {
		defer close(g.served)
		_ = g.server.Serve(listener) // ends only with Close
	}()
	return g, nil
}

// URL is the endpoint's base, with no slash at its end.
func (g *Gateway) URL() string { return "http://" + g.hosts[0] }

// Close drops every connection and frees the port.
func (g *Gateway) Close() {
	_ = g.server.Close() // nothing is left to send
	<-g.served
}

// guard rejects requests without this run's token, and requests from web pages, which can reach loopback too.
func (g *Gateway) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch {
		case !g.answersTo(r.Host), origin != "" && !g.answersTo(strings.TrimPrefix(origin, "http://")):
			refuse(w, fault.New(fault.Forbidden, "foreign Host or Origin; call $BELAY_TOOLS_URL directly"))
		case !strings.EqualFold(scheme, "Bearer"), subtle.ConstantTimeCompare([]byte(token), []byte(g.config.Token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, fault.New(fault.Unauthorized, "this endpoint takes only its own run's token; send Authorization: Bearer $BELAY_RUN_TOKEN"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g *Gateway) answersTo(host string) bool { return slices.Contains(g.hosts, strings.ToLower(host)) }
