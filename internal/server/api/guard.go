package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/textfile"
)

const idempotencyHeader = "Idempotency-Key"

// request holds the authenticated caller and the other things that guard has read from a request.
type request struct {
	actor  control.Actor
	params []string
	query  string
	// upload is nil unless the request was a multipart form.
	upload *upload
	// raw is a signed request's body.
	raw []byte

	responseHeader http.Header
}

// id is the path's first parameter.
func (r request) id() string { return r.params[0] }

type requestKey struct{}

func requestFrom(ctx context.Context) request { return ctx.Value(requestKey{}).(request) }

// guard authenticates the caller, checks the operation's policy and reads the body before it calls the handler. Both direct
// REST calls and the call_api tool pass through here, so an agent has the same rights either way.
func (a *API) guard(op *operation, next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admitted, err := a.admit(op, w, r)
		defer admitted.upload.discard()
		if err != nil {
			WriteError(w, a.failure(r.Context(), op, err))
			return
		}
		next(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, admitted)))
	})
}

func (a *API) admit(op *operation, w http.ResponseWriter, r *http.Request) (admitted request, err error) {
	if !op.public {
		if admitted.actor, err = a.authorize(op, r); err != nil {
			return admitted, err
		}
	} else if op.policy == control.PolicyProtocol {
		// The operation needs no token. But if an agent sends its token anyway, return an error that says the operation is
		// not for agents.
		if actor, err := a.authenticate(r); err == nil && actor.IsAgent() {
			return admitted, op.policy.Permit(op.method, enum.ModeStandard, "")
		}
	}
	admitted.query, admitted.responseHeader = r.URL.RawQuery, w.Header()
	if err := checkURL(r); err != nil {
		return admitted, err
	}
	for _, name := range op.params {
		admitted.params = append(admitted.params, r.PathValue(name))
	}
	if op.method == http.MethodGet {
		return admitted, nil
	}
	if run := admitted.actor.Run; run != nil && !op.isOnIssue(admitted.params, run) {
		if err := run.RefuseIfContained(op.id); err != nil {
			return admitted, err
		}
	}
	if op.signed {
		admitted.raw, err = readBytes(w, r, op.maxBody)
		return admitted, err
	}
	var content []byte
	content, admitted.upload, err = a.readBody(op, w, r)
	if _, inProcess := control.ActorFrom(r.Context()); err == nil && admitted.actor.Run != nil && !inProcess {
		err = a.maskRunBody(r, admitted.actor, admitted.upload)
	}
	if seen := r.Header.Get(route.IfVersionHeader); err == nil && seen != "" {
		admitted.actor.Precondition, err = op.precondition.check(admitted, seen, content)
	}
	if err == nil && admitted.actor.Idempotency == nil {
		admitted.actor.Idempotency, err = a.idempotencyKey(op, r, admitted.actor, content)
	}
	return admitted, err
}

func (a *API) authorize(op *operation, r *http.Request) (control.Actor, error) {
	actor, err := a.authenticate(r)
	switch {
	case err != nil:
		return actor, err
	case actor.Run != nil:
		actor.Permit = func(b *control.Binding) error { return a.APITools.PermitRun(b, op.policy, op.method, op.tool) }
		return actor, actor.Permit(actor.Run)
	case actor.IsAgent() && op.agentKey, !actor.IsAgent() && op.anyRole:
		return actor, nil
	case actor.IsAgent():
		return actor, op.policy.Permit(op.method, enum.ModeStandard, "")
	default:
		return actor, op.policy.PermitUser(op.method, actor)
	}
}

func (a *API) authenticate(r *http.Request) (control.Actor, error) {
	if actor, inProcess := control.ActorFrom(r.Context()); inProcess {
		return actor, nil
	}
	if _, hasToken := r.Header["Authorization"]; a.LocalTrusted && !hasToken {
		return control.Actor{Type: control.ActorUser, UserID: control.LocalUserID, Operator: true}, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return control.Actor{}, fault.New(fault.Unauthorized,
			"send a token as Authorization: Bearer TOKEN; the operator's is in operator.token in BELAY_HOME")
	}
	return a.Org.Authenticate(r.Context(), strings.TrimSpace(token))
}

// idempotencyKey returns a mutation's idempotency key, or nil if the caller sent none. A run always gets one, so that each
// of its mutations leaves a receipt.
func (a *API) idempotencyKey(op *operation, r *http.Request, actor control.Actor, content []byte) (*control.IdempotencyKey, error) {
	key := r.Header.Get(idempotencyHeader)
	if key == "" && actor.Run == nil {
		return nil, nil
	}
	if len(key) > control.MaxKeyBytes || !textfile.IsText(key) {
		return nil, fault.New(fault.Invalid, "%s must be text of at most %d bytes", idempotencyHeader, control.MaxKeyBytes)
	}
	digest := manifest.Digest
	if op.policy == control.PolicyCredential || op.privateBody {
		// The body may hold a secret. Use a keyed digest, so that a reader of the database cannot test guesses against it.
		digest = a.Secrets.Digest
	}
	idempotency := &control.IdempotencyKey{
		Scope: string(actor.Type) + ":" + actor.UserID + actor.AgentID, Key: key,
		Name: "rest", Operation: op.id, Status: op.status, Limit: a.MaxReceipts,
		Digest: digest(append([]byte(r.Method+" "+r.URL.RequestURI()+"\n"), canonical(content)...)),
	}
	if actor.Run != nil {
		if key == "" {
			idempotency.Key = store.NewID()
		}
		idempotency.Scope = control.RunScope(actor.Run.ID)
		idempotency.AlsoCommit = func(ctx context.Context, tx *store.Tx) error {
			return audit.RecordAPICall(ctx, tx, actor, op.id, idempotency.Key, op.status)
		}
	}
	return idempotency, nil
}

// Allows reports whether the policy of the request's operation permits the person to call it. The service behind the
// operation may still refuse.
func (a *API) Allows(person control.Actor, r *http.Request) bool {
	op := a.operations[a.Route(r)]
	return op != nil && (op.anyRole || op.policy.PermitUser(op.method, person) == nil)
}
