// Package console serves the web pages. The pages read and change data only by calling the API in process, as the person who
// is signed in, so the console cannot do anything that the API would refuse that person.
package console

import (
	"log/slog"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/store"
)

// API is the handler of everything under /api.
type API interface {
	http.Handler
	// Allows reports whether the person's role permits the request's operation.
	Allows(person control.Actor, r *http.Request) bool
}

// Config holds the console's settings and dependencies.
type Config struct {
	API   API
	Org   *org.Service
	Store *store.Store
	Log   *slog.Logger
	// Sign computes a MAC with a key that only the servers have.
	Sign func([]byte) string
	// LocalTrusted lets in a browser that has not signed in.
	LocalTrusted bool
	// Secure means that people reach the server over TLS.
	Secure bool
}

// Console is the handler of everything outside /api.
type Console struct {
	Config
	mux     *http.ServeMux
	handler http.Handler
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// New makes the console.
func New(config Config) *Console {
	c := &Console{Config: config, mux: http.NewServeMux()}
	c.handler = http.NewCrossOriginProtection().Handler(c.mux)
	c.mux.HandleFunc("GET /static/{name}", serveStatic)
	c.mux.HandleFunc("GET "+SignInPath, c.loadingFirst(c.signInPage))
	c.mux.HandleFunc("POST "+SignInPath, c.signIn)
	c.mux.HandleFunc("POST /sign-out", c.changing(c.signOut))
	c.mux.HandleFunc("POST /send/{method}/api/{route...}", c.changing(c.send))
	c.mux.HandleFunc("POST /start", c.changing(c.startFirstTask))
	c.mux.HandleFunc("GET /dependents/{companyId}/{id}", c.changing(c.dependents))
	c.mux.HandleFunc("GET /files/{assetId}", c.linked(c.download))
	c.mux.HandleFunc("GET /live/{companyId}", c.linked(c.live))
	c.mux.HandleFunc("GET /{$}", c.signedIn(c.home))
	c.mux.HandleFunc("/", c.signedIn(c.notFound))
	c.serveReviews()
	for route, load := range pages() {
		c.mux.HandleFunc("GET /c/{company}/"+route, c.signedIn(c.page(load)))
	}
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.handler.ServeHTTP(w, r)
}
