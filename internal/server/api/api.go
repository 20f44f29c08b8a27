// Package api serves Belay's REST operations. One table of operations, each with its policy,
// yields the routes, the OpenAPI document and the catalog that agents search.
package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/dependents"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/phone"
	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/control/team"
	"github.com/belay/belay/internal/control/webhook"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// Config holds the API's settings and the services that it calls.
type Config struct {
	Version string
	Log     *slog.Logger

	Store       *store.Store
	Org         *org.Service
	Issues      *issue.Service
	Skills      *skill.Service
	Secrets     *secret.Service
	Runs        *run.Service
	Review      *review.Service
	Evals       *eval.Service
	Pulls       *pull.Service
	Connections *connection.Service
	Phone       *phone.Service

	Documents *document.Service
	Routines  *routine.Service

	Assets   *asset.Service
	Captures *capture.Service

	Spend    *spend.Service
	Budgets  *budget.Service
	Inbox    *notice.Inbox
	Webhooks *webhook.Service

	Connectors *install.Service
	Proof      *proof.Service
	Team       *team.Service
	Dependents *dependents.Service

	Fleet *fleet.Service
	// ServeRunner talks to a runner until its link ends.
	ServeRunner func(context.Context, fleet.Access, wire.Link)
	// ServeTerminal relays between a person's terminal and its run.
	ServeTerminal func(ctx context.Context, runID string, conn *websocket.Conn)

	APITools    control.APITools
	MaxReceipts int64
	// LocalTrusted grants the operator's rights to any request that has no token.
	LocalTrusted bool
	// Ready returns an error while the server should get no requests.
	Ready func(context.Context) error
	// SignInURL is the URL of the console's sign-in page, which sign-in links point to.
	SignInURL string
	// TempDir holds uploads while they are handled.
	TempDir string
}

// API is the handler of everything under /api.
type API struct {
	Config
	mux  *http.ServeMux
	huma huma.API
	// operations holds the registered operations by id. The id is also the pattern in mux.
	operations map[string]*operation
	order      []*operation
}

// New returns the API with every operation registered. It panics if an operation has no policy or no known reach, so that a
// server with such a mistake cannot start.
func New(config Config) *API {
	a := &API{Config: config, mux: http.NewServeMux(), operations: map[string]*operation{}}
	a.huma = humago.New(guardedMux{a}, humaConfig(config.Version))
	a.registerService()
	a.registerCompanies()
	a.registerAgents()
	a.registerSkills()
	a.registerSecrets()
	a.registerProjects()
	a.registerIssues()
	a.registerInteractions()
	a.registerDocuments()
	a.registerRoutines()
	a.registerRuns()
	a.registerEvaluations()
	a.registerTerminals()
	a.registerReview()
	a.registerForges()
	a.registerRunners()
	a.registerConnections()
	a.registerPeople()
	a.registerConnectors()
	a.registerAssets()
	a.registerSpend()
	a.registerNotices()
	a.registerProof()
	a.registerTeam()
	a.linkVersions()
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if strings.Contains(r.Header.Get("Accept"), "text/event-stream") && strings.HasSuffix(r.URL.Path, "/events") {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = r.URL.Path+"/stream", ""
	}
	if a.Route(r) == "" {
		WriteError(w, fault.New(fault.NotFound, "no such route; GET /api/openapi.json lists them"))
		return
	}
	a.mux.ServeHTTP(w, r)
}

// Route returns the id of the operation that would serve the request, or "" if there is none.
func (a *API) Route(r *http.Request) string {
	if path.Clean(r.URL.Path) != r.URL.Path {
		return "" // the mux would redirect
	}
	_, pattern := a.mux.Handler(r)
	return pattern
}

// guardedMux wraps each handler that huma registers in guard, which authenticates and authorizes the request.
type guardedMux struct{ *API }

func (m guardedMux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.mux.Handle(pattern, m.guard(m.operations[pattern], handler))
}

func humaConfig(version string) huma.Config {
	format := huma.Format{Unmarshal: jsonx.Unmarshal, Marshal: func(w io.Writer, v any) error {
		encoded, err := jsonx.Marshal(v)
		if err == nil {
			_, _ = w.Write(encoded) // A write fails only if the client has gone, and huma would panic on the error.
		}
		return err
	}}
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "Belay", Version: version},
			Components: &huma.Components{
				Schemas:         huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}},
			},
			// Huma replaces the space in an operation's id with a hyphen. Restore it, since call_api takes the id with the space.
			OnAddOperation: []huma.AddOpFunc{func(_ *huma.OpenAPI, op *huma.Operation) { op.OperationID = op.Method + " " + op.Path }},
		},
		Formats:                      map[string]huma.Format{"application/json": format, "json": format},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
	}
}

// schemaName returns a type's name in the OpenAPI document. It adds a prefix if the name is unclear without its Go package.
// Released names must not change, so renaming a type or a package requires a new case here.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, pkg := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	switch {
	case t == reflect.TypeFor[statusError]():
		return "Error"
	case t == reflect.TypeFor[connection.InboundResult]():
		return "ConnectionBrought"
	case pkg == "wire":
		return "Run" + name
	case pkg == "run" && name == "Task":
		return "RunPrompt"
	case pkg == "diff":
		return "File" + name
	case pkg == "run" && (name == "Summary" || name == "Setting" || name == "Comparison"):
		return "Run" + name
	case pkg == "dsse":
		return "DSSE" + name
	case pkg == "proof" && (name == "Report" || name == "Finding" || name == "Checked"):
		return "Verify" + name
	case pkg == "manifest":
		return "Pinned" + name
	case pkg == "skill" && name != "Skill":
		return "Skill" + name
	case pkg == "document" && name != "Document":
		return "Document" + name
	case pkg == "connection" && !strings.HasPrefix(name, "Connection") && name != "Approval":
		return "Connection" + name
	case pkg == "routine" && name != "Routine":
		return "Routine" + name
	case (pkg == "install" || pkg == "release" || pkg == "connector") && name != "Connector":
		return "Connector" + name
	case pkg == "spend" && !strings.HasPrefix(name, "Price"):
		return "Spend" + name
	case pkg == "webhook" && name != "Webhook":
		return "Webhook" + name
	case name == "Draft" || name == "Patch" || name == "Entry":
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
	return name
}
