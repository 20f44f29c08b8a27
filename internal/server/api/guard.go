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
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/textfile"
)

const idempotencyHeader = "Idempotency-Key"

// request is what the guard found out.
type request struct {
	actor  control.Actor
	params []string
	query  string
	// upload is nil unless the request was a multipart form.
	upload *upload
	// raw is a signed request's body.
	raw []byte
}

// id is the path's first parameter.
func (r request) id() string { return r.params[0] }

type requestKey struct{}

func requestFrom(ctx context.Context) request { return ctx.Value(requestKey{}).(request) }

// guard lets a request reach its handler only once its caller is known and the operation's policy
// allows it. A run gains nothing by calling REST directly: call_api comes through here too.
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
		// It takes no token, but an agent that sends its own is told why not to.
		if actor, err := a.authenticate(r); err == nil && actor.IsAgent() {
			return admitted, op.policy.Permit(op.method, enum.ModeStandard, "")
		}
	}
	admitted.query = r.URL.RawQuery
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
	if err == nil && admitted.actor.Idempotency == nil {
		admitted.actor.Idempotency, err = a.claim(op, r, admitted.actor, content)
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

// claim names a mutation by its Idempotency-Key. A run's mutation leaves a receipt even without one.
func (a *API) claim(op *operation, r *http.Request, actor control.Actor, content []byte) (*control.IdempotencyKey, error) {
	key := r.Header.Get(idempotencyHeader)
	if key == "" && actor.Run == nil {
		return nil, nil
	}
	if len(key) > control.MaxKeyBytes || !textfile.IsText(key) {
		return nil, fault.New(fault.Invalid, "%s must be text of at most %d bytes", idempotencyHeader, control.MaxKeyBytes)
	}
	digest := manifest.Digest
	if op.policy == control.PolicyCredential {
		// The body may hold a secret, which a plain digest would let a reader of the database guess.
		digest = a.Secrets.Digest
	}
	claim := &control.IdempotencyKey{
		Scope: string(actor.Type) + ":" + actor.UserID + actor.AgentID, Key: key,
		Name: "rest", Operation: op.id, Status: op.status, Limit: a.MaxReceipts,
		Digest: digest(append([]byte(r.Method+" "+r.URL.RequestURI()+"\n"), canonical(content)...)),
	}
	if actor.Run != nil {
		if key == "" {
			claim.Key = store.NewID()
		}
		claim.Scope = control.RunScope(actor.Run.ID)
		claim.AlsoCommit = func(ctx context.Context, tx *store.Tx) error {
			return audit.RecordAPICall(ctx, tx, actor, op.id, claim.Key, op.status)
		}
	}
	return claim, nil
}

// Allows reports whether the policy of a request's operation lets a person make it. Its service may still refuse.
func (a *API) Allows(person control.Actor, r *http.Request) bool {
	op := a.operations[a.Route(r)]
	return op != nil && (op.anyRole || op.policy.PermitUser(op.method, person) == nil)
}
