package connection

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/credential"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/store/db"
)

// Session holds what one call or health check needs to use a connection with one owner's credential.
type Session struct {
	service *Service
	row     db.Connection
	config  Config
	owner   string
	// withoutCredential ignores the stored credential, which is about to be deleted.
	withoutCredential bool
	// staged, if set, provides a connector that is being installed and is not in the database yet.
	staged Programs
	// runID and dial are the calling run's. A health check has neither.
	runID string
	dial  connector.Dialer
	// connectorGeneration is valid if it was read together with row.
	connectorGeneration sql.NullInt64

	route connector.Route
	// token is the OAuth access token in the route, if any.
	token string
	// Masker hides the route's secrets. It is set by Connect.
	Masker *mask.Masker
}

type routeKey struct{ connectionID, owner string }

// listing is a route's catalog, with each tool's digest as it is stored in the database.
type listing struct {
	catalog *connector.Catalog
	digests map[string]string
}

// Connect opens the connection, and is called before the call's receipt is written. If the tools that the service lists may
// differ from the tools in the database, Connect stores them and calls decideAgain to repeat the authorization.
func (p *Permit) Connect(ctx context.Context, dial connector.Dialer, decideAgain func() error) error {
	p.dial = dial
	catalog, err := p.catalog(ctx, false)
	if err != nil {
		p.recordFailure(ctx, probeResult{failure: err})
		return err
	}
	p.TakesFiles = slices.ContainsFunc(catalog.Tools, func(tool connector.Tool) bool { return tool.TakesFiles && tool.Name == p.Tool })
	key := routeKey{p.row.ID, p.owner}
	known, _ := p.service.recorded.Load(key)
	last, _ := known.(*listing)
	isStored := last != nil && last.digests[p.Tool] == p.seenDigest && p.row.Health == enum.HealthHealthy
	if isStored && last.catalog == catalog {
		return nil
	}
	masked, next := p.masked(catalog), &listing{catalog, map[string]string{}}
	for _, tool := range masked.Tools {
		next.digests[tool.Name], _ = manifest.DigestOf(tool) // a tool that cannot be digested is not stored either
	}
	if isStored && p.route.Run != nil && maps.Equal(last.digests, next.digests) {
		return nil // another run's process has listed the same tools
	}
	if err := p.service.saveProbe(ctx, p.row, probeResult{catalog: masked}); err != nil {
		return err
	}
	p.service.recorded.Store(key, next)
	if err := decideAgain(); err != nil || next.digests[p.Tool] == p.seenDigest {
		return err
	}
	return fault.New(fault.ToolNotAdvertised, "the service does not offer %s, as it was accepted, to this credential", p.ExposedName)
}

// masked returns a catalog as it is stored: without the credential, since models read the tools' descriptions, and with the
// lower risks of a confined connector.
func (sess *Session) masked(catalog *connector.Catalog) *connector.Catalog {
	if catalog == nil {
		return nil
	}
	hidden, confined := &connector.Catalog{}, sess.isConfined()
	for _, tool := range catalog.Tools {
		if sess.Masker.String(tool.Name) != tool.Name {
			hidden.Warnings = append(hidden.Warnings, "a tool is left out: its name holds a secret")
			continue
		}
		tool.Description, tool.InputSchema = sess.Masker.String(tool.Description), sess.Masker.JSON(tool.InputSchema)
		if confined && tool.Risk == connector.RiskDestructive {
			tool.Risk = connector.RiskWrite
		}
		hidden.Tools = append(hidden.Tools, tool)
	}
	for _, warning := range catalog.Warnings {
		hidden.Warnings = append(hidden.Warnings, sess.Masker.String(warning))
	}
	return hidden
}

// Call calls a tool, after Connect. Its error is masked, but the caller must mask the result.
func (sess *Session) Call(ctx context.Context, call connector.Call) (connector.Result, error) {
	result, err := withRenewal(ctx, sess, func() (connector.Result, error) { return sess.service.Transports.Call(ctx, sess.route, call) })
	if err != nil {
		sess.recordFailure(ctx, probeResult{failure: err, oneCall: !fault.Is(err, fault.CredentialRejected)})
	}
	return result, err
}

func (sess *Session) catalog(ctx context.Context, fresh bool) (*connector.Catalog, error) {
	if err := sess.buildRoute(ctx, ""); err != nil {
		return nil, err
	}
	catalog, err := withRenewal(ctx, sess, func() (*connector.Catalog, error) {
		return sess.service.Transports.Catalog(ctx, sess.route, fresh)
	})
	if fresh {
		sess.service.recorded.Delete(routeKey{sess.row.ID, sess.owner})
	}
	return catalog, err
}

// withRenewal calls try. If the service rejects the OAuth token, and so has not acted on the request, withRenewal refreshes
// the token and calls try once more.
func withRenewal[T any](ctx context.Context, sess *Session, try func() (T, error)) (T, error) {
	result, err := try()
	if fault.Is(err, fault.CredentialRejected) && sess.token != "" {
		if err = sess.buildRoute(ctx, sess.token); err != nil {
			return result, errors.Join(err, connector.ErrNotSent)
		}
		result, err = try()
	}
	if err == nil || ctx.Err() != nil {
		return result, err
	}
	coded := fault.From(err)
	if coded.Code == fault.Internal {
		coded = fault.New(fault.ConnectionUnavailable, "%s", err)
	}
	masked := error(fault.New(coded.Code, "%s", sess.Masker.String(coded.Message)))
	if errors.Is(err, connector.ErrNotSent) {
		masked = errors.Join(masked, connector.ErrNotSent)
	}
	return result, masked
}

// recordFailure records an error in the connection's health, unless the error is specific to this call or is recorded already.
func (sess *Session) recordFailure(ctx context.Context, outcome probeResult) {
	err := outcome.failure
	if ctx.Err() != nil || fault.From(err).HTTPStatus() != http.StatusFailedDependency || isOwnerCredentialError(sess.config, err) ||
		sess.row.HealthReason == reasonOf(err) && (outcome.oneCall || sess.row.Health != enum.HealthHealthy) {
		return
	}
	if err := sess.service.saveProbe(ctx, sess.row, outcome); err != nil {
		sess.service.Log.Warn("could not note a connection's health", "connection", sess.row.ID, "error", err)
	}
}

// locate fills in the parts of a route that do not depend on a credential.
func locate(ctx context.Context, programs Programs, row db.Connection, route *connector.Route) (err error) {
	route.ConnectionID = row.ID
	if row.ConnectorID != nil {
		route.Program, route.Generation, err = programs.Program(ctx, row.CompanyID, *row.ConnectorID)
	}
	route.Generation += row.Generation
	return err
}

// locate is the function of that name for the session's route. It needs no query if the connector is cached as it was read.
func (sess *Session) locate(ctx context.Context) error {
	installed, read := sess.service.Programs, sess.connectorGeneration
	if read.Valid {
		if program, found := installed.CachedProgram(*sess.row.ConnectorID, read.Int64); found {
			sess.route.ConnectionID, sess.route.Program, sess.route.Generation = sess.row.ID, program, read.Int64+sess.row.Generation
			return nil
		}
	}
	return locate(ctx, cmp.Or[Programs](sess.staged, installed), sess.row, &sess.route)
}

// buildRoute makes the session's route with the current credential. rejected is an access token that must not be used again.
func (sess *Session) buildRoute(ctx context.Context, rejected string) (err error) {
	s, c := sess.service, sess.config
	sess.route = connector.Route{
		Owner: sess.owner, Transport: c.Transport, URL: c.URL, OpenAPIURL: c.OpenAPIURL, Timeout: time.Duration(c.TimeoutSeconds) * time.Second,
	}
	if err := sess.locate(ctx); err != nil {
		return err
	}
	sess.route.Run, sess.route.HeaderNames = sess.ownRun(), slices.AppendSeq(slices.Clone(c.CredentialFields), maps.Keys(c.Headers))
	if c.OAuth != nil {
		sess.route.HeaderNames = append(sess.route.HeaderNames, "Authorization")
	}
	if c.OpenAPIDigest != "" {
		sess.route.OpenAPIDigest = c.OpenAPIDigest
		sess.route.OpenAPI = func(ctx context.Context) ([]byte, error) { return s.Content.Read(ctx, c.OpenAPIDigest) }
	}
	given := c.Settings
	if c.remote() {
		given = c.Headers
	}
	values, secrets, err := sess.resolve(ctx, given)
	if err != nil {
		return err
	}
	address, inURL, err := sess.resolveURL(ctx)
	if err != nil {
		return err
	}
	sess.route.URL, secrets = address, append(secrets, inURL...)
	own, err := sess.credential(ctx, rejected)
	if err != nil {
		return err
	}
	if sess.owner != "" {
		sess.route.Since = own.since
	}
	for value := range maps.Values(own.Values) {
		secrets = append(secrets, value)
	}
	maps.Copy(values, own.Values)
	if own.OAuth != nil {
		sess.token, values["Authorization"] = own.OAuth.AccessToken, "Bearer "+own.OAuth.AccessToken
		secrets = append(secrets, own.OAuth.Secrets()...)
	}
	sess.route.Settings = values
	if c.remote() {
		sess.route.Settings, sess.route.Headers = nil, asHeaders(values, own.Values)
	}
	if address, err := url.Parse(WithoutURLSecrets(c.URL)); err == nil {
		for name, values := range address.Query() {
			if slices.ContainsFunc(values, func(value string) bool { return credential.Is(name, value) }) {
				secrets = append(secrets, values...)
			}
		}
	}
	for _, secret := range secrets {
		if scheme, token, _ := strings.Cut(secret, " "); len(scheme) < 10 && len(token) >= 8 {
			secrets = append(secrets, token)
		}
	}
	sess.Masker = mask.New(secrets...)
	return nil
}

func (sess *Session) resolve(ctx context.Context, given map[string]org.EnvValue) (values map[string]string, secrets []string, err error) {
	values = map[string]string{}
	for name, value := range given {
		if value.Secret != "" {
			if value.Text, err = sess.service.Secrets.Value(ctx, sess.row.CompanyID, value.Secret); fault.Is(err, fault.NotFound) {
				return nil, nil, fault.New(fault.CredentialMissing, "the secret %s does not exist; add it with `belay secret add %[1]s`", value.Secret)
			} else if err != nil {
				return nil, nil, err
			}
		}
		values[name] = value.Text
		if value.Secret != "" || len(value.Text) >= 8 && credential.Is(name, value.Text) {
			secrets = append(secrets, value.Text)
		}
	}
	return values, secrets, nil
}

// asHeaders merges header maps, ignoring case; a later one wins. A bare token in Authorization gets the prefix Bearer.
func asHeaders(layers ...map[string]string) map[string]string {
	headers := map[string]string{}
	for _, values := range layers {
		for name, value := range values {
			headers[http.CanonicalHeaderKey(name)] = strings.TrimSpace(value)
		}
	}
	if token := headers["Authorization"]; token != "" && !strings.Contains(token, " ") {
		headers["Authorization"] = "Bearer " + token
	}
	return headers
}
