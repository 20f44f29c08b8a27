package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
)

const defaultMaxBody = 1 << 20

// operation holds the server's settings for a route: who may call it, its limits and its documentation.
type operation struct {
	policy      control.Policy
	summary     string
	description string
	// tool is the built-in tool that does the same job.
	tool string
	// status is the HTTP status of success; 200 by default.
	status int
	// public operations need no token.
	public bool
	// signed operations receive their body as raw bytes, so that the handler can verify its signature.
	signed bool
	// anyQuery operations accept unknown query parameters, as an OAuth callback must.
	anyQuery bool
	// anyRole lets any user call the operation, whatever the policy says. agentKey does the same for any caller with an
	// agent's key. The service then decides what that caller may do.
	anyRole, agentKey bool
	// privateBody operations may take something private, such as a phone number, although their policy is not credential.
	privateBody bool
	// maxBody is 1 MiB by default.
	maxBody int64
	// upload, if set, makes the operation take a file.
	upload *uploadSpec

	// read is a GET's handler, with no query. versioned is set if a PATCH or a PUT has the same path.
	read      func(context.Context, request) (any, error)
	versioned bool
	// precondition is set for a PATCH or a PUT.
	precondition precondition

	// These come from the route.
	id, method, path string
	params           []string
	// fields are the schemas of the text fields that may accompany the file in a multipart upload.
	fields map[string]*huma.Schema
}

var policies = []control.Policy{
	control.PolicyRead, control.PolicyWrite, control.PolicyLifecycle, control.PolicyCredential, control.PolicyAdmin, control.PolicyProtocol,
}

// register adds an operation with huma's own input and output types. Most use a helper in shapes.go,
// which checks the handler against the route's types.
func register[I, O any](a *API, at route.Operation, op operation, handle func(context.Context, request, *I) (*O, error)) {
	op.id, op.method, op.path, op.params = at.ID(), at.Method, at.Pattern, at.Params()
	if !slices.Contains(policies, op.policy) || (op.policy == control.PolicyRead && op.method != http.MethodGet) {
		panic(fmt.Sprintf("the operation %s has no policy that fits it", op.id))
	}
	if !op.hasKnownReach() {
		panic(fmt.Sprintf("the collection of %s is in neither projectCollections nor sharedCollections", op.id))
	}
	op.status, op.maxBody = cmp.Or(op.status, http.StatusOK), cmp.Or(op.maxBody, defaultMaxBody)
	a.operations[op.id], a.order = &op, append(a.order, &op)

	huma.Register(a.huma, op.document(), func(ctx context.Context, in *I) (*O, error) {
		r := requestFrom(ctx)
		out, err := control.Once(ctx, a.Store, r.actor.Idempotency, func() (*O, error) { return handle(ctx, r, in) })
		if err != nil {
			return nil, a.answerFor(ctx, &op, err)
		}
		return out, nil
	})
	if op.upload != nil {
		a.documentUpload(&op)
	}
}

func (op *operation) document() huma.Operation {
	documented := huma.Operation{
		OperationID: op.id, Method: op.method, Path: op.path, Summary: op.summary, Description: op.description,
		DefaultStatus: op.status, Extensions: map[string]any{"x-call-policy": op.policy},
		SkipValidateParams: op.anyQuery,
		// The guard has read the body already, within its limits.
		MaxBodyBytes: -1, BodyReadTimeout: -1,
	}
	if !op.public {
		documented.Security = []map[string][]string{{"bearer": {}}}
	}
	for _, name := range op.params {
		documented.Parameters = append(documented.Parameters, &huma.Param{
			Name: name, In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString},
		})
	}
	if op.method != http.MethodGet && !op.signed {
		documented.Parameters = append(documented.Parameters, &huma.Param{
			Name: idempotencyHeader, In: "header", Description: "The same request with the same key happens once, and gets the first answer again",
			Schema: &huma.Schema{Type: huma.TypeString, MaxLength: new(control.MaxKeyBytes)},
		})
	}
	if route.TakesVersion(op.method) {
		documented.Parameters = append(documented.Parameters, &huma.Param{
			Name: route.IfVersionHeader, In: "header", Schema: &huma.Schema{Type: huma.TypeString},
			Description: "The " + route.VersionHeader + " header of a GET. It is a 409 if a field that this request sets has changed since",
		})
	}
	return documented
}

// isOnIssue reports whether a request's path leads to the run's own issue.
func (op *operation) isOnIssue(params []string, run *control.Binding) bool {
	at := slices.IndexFunc(op.params, func(name string) bool { return strings.Contains(op.path, "/issues/{"+name+"}") })
	return at >= 0 && slices.Contains([]string{run.IssueID, strings.ToLower(run.IssueIdentifier)}, control.CleanID(params[at]))
}
