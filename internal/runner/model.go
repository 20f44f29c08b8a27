package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/egress"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/wire"
)

// modelAccess is how the agent's program reaches one vendor's models.
type modelAccess struct {
	program provider.Program
	// endpoint is the agent's own URL for that vendor, or empty for the vendor's.
	endpoint, key string
	// token says which variable has the key.
	token provider.Token
	// cloud is set if the program signs in to a platform by itself, and then has no key.
	cloud *provider.Cloud
	// withheld are the agent's variables that the setup, the hooks and the check do not get.
	withheld []string
	// standIn replaces the key in the sandbox. It is empty if the calls cannot go through the gateway.
	standIn string
	// bypass says why they cannot, if the program has a credential of its own.
	bypass string
	// gatewayURL is set once the gateway serves.
	gatewayURL string
}

// findModelAccess looks at the one vendor of a program that Belay knows, and at every vendor for any other program.
func findModelAccess(agent wire.Agent) (found []modelAccess) {
	programs, getenv := all.Programs(), func(name string) string { return agent.Env[name] }
	own, isVendors := all.ProgramOf(agent)
	if isVendors {
		programs = []provider.Program{own}
	}
	for _, program := range programs {
		if !isVendors {
			program.Tokens, program.Clouds = nil, nil // another program may mean something else by those variables
		}
		access := modelAccess{program: program, withheld: program.KeyVariables()}
		access.token, access.key = program.KeyIn(getenv)
		_, access.endpoint = program.URLFrom(getenv)
		if cloud, selected := program.CloudIn(getenv); selected && agent.Auth != enum.AuthLogin {
			access.cloud, access.key, access.withheld = &cloud, "", append(access.withheld, cloud.Secrets...)
		}
		if isVendors {
			access.endpoint = cmp.Or(agent.BaseURL, access.endpoint)
		}
		if isVendors || access.key+access.endpoint != "" {
			found = append(found, access)
		}
	}
	if len(found) == 1 {
		found[0].endpoint = cmp.Or(found[0].endpoint, agent.BaseURL)
	}
	for i := range found {
		switch access := &found[i]; {
		case isVendors && agent.Auth == enum.AuthLogin:
			access.key, access.bypass = "", "it signs in with a login"
		case access.cloud != nil:
			access.bypass = "it signs in to " + access.cloud.Title
		case access.token.Direct:
			access.bypass = "only " + access.program.Title + " itself may send " + access.token.Variable
		case isVendors && agent.HomeMode == enum.HomePreconfigured && (access.key == "" || access.endpoint == ""):
			access.bypass = "it signs in as the host's own settings say"
		case access.key == "":
		case agent.Auth == enum.AuthDirectKey:
			access.bypass = "its auth is " + string(enum.AuthDirectKey)
		default:
			access.standIn = "belay-" + rand.Text()
		}
	}
	return found
}

// modelRules allows the hosts that the agent's program calls by itself, and not through the gateway.
func (r *run) modelRules() (rules []allowlist.Rule) {
	var direct []string
	if len(r.models) == 0 {
		direct = append(direct, r.start.Agent.BaseURL)
	}
	for _, access := range r.models {
		if access.standIn != "" {
			continue
		}
		if access.cloud != nil {
			direct = append(direct, access.cloud.URLs(func(name string) string { return r.start.Agent.Env[name] })...)
			continue
		}
		direct = append(direct, cmp.Or(access.endpoint, access.program.VendorURL))
		if access.bypass != "" && access.key == "" {
			direct = append(direct, access.program.LoginURLs...)
		}
	}
	for _, address := range direct {
		if target, valid := allowlist.TargetOf(address); valid {
			rules = append(rules, allowlist.Rule{Target: target})
		}
	}
	return rules
}

// openModelGateways starts a gateway for each key, and says of any other sign-in that it has none. The returned function
// ends the gateways, once their last calls are counted.
func (r *run) openModelGateways() (end func(), err error) {
	ctx, cancel := context.WithCancel(r.network.ctx)
	var serving sync.WaitGroup
	end = func() { cancel(); serving.Wait() }
	for i := range r.models {
		access := &r.models[i]
		if access.bypass != "" {
			r.status(fmt.Sprintf("not through the gateway: %s, so the agent can read that credential, and its usage is as its program reports it",
				access.bypass))
		}
		if access.standIn == "" {
			if access.bypass == "" && access.endpoint != "" {
				r.status("not through the gateway: the agent's endpoint has no key, so its usage is as its program reports it")
			}
			continue
		}
		address := cmp.Or(access.endpoint, access.program.VendorURL)
		target, valid := allowlist.TargetOf(address)
		if !valid {
			return end, fmt.Errorf("the model's endpoint is not an http or https URL; correct %s in the agent's env", access.program.URLVariables[0])
		}
		listener, err := r.network.listen()
		if err != nil {
			return end, fmt.Errorf("open the run's model gateway: %w", err)
		}
		endpoint, _ := url.Parse(address) // TargetOf has parsed it
		gateway := &egress.ModelGateway{
			Outbound: r.network.outbound, Endpoint: endpoint, Key: access.key, StandIn: access.standIn, Count: r.countModelCall,
			Ended: r.modelFailed.Store,
			Admit: func(ctx context.Context) error { return r.admitModelCall(ctx, target) },
		}
		access.gatewayURL = gateway.URL(listener)
		serving.Go(func() { gateway.Serve(ctx, listener) })
	}
	return end, nil
}

// admitModelCall waits until the server has charged the earlier calls. If that spent a budget, the server's reply has
// stopped the run.
func (r *run) admitModelCall(ctx context.Context, endpoint allowlist.Target) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	charged := r.events.outbox.awaitStored(ctx, wire.EventUsage)
	if cause := context.Cause(r.ctx); cause != nil {
		return cause
	} else if !charged {
		return errLeaseLost
	}
	return r.recordContact(endpoint.String(), endpoint, nil)
}

// modelEnv returns the variables that only the agent's program gets: its keys or their stand-ins and, unless it is a
// program whose provider says where its model is, the gateways' URLs.
func (r *run) modelEnv() map[string]string {
	env := map[string]string{}
	_, isVendors := all.ProgramOf(r.start.Agent)
	for _, access := range r.models {
		if key := cmp.Or(access.standIn, access.key); key != "" {
			env[access.token.Variable] = key
		}
		for _, name := range access.withheld {
			if value, set := r.start.Agent.Env[name]; set && access.cloud != nil && slices.Contains(access.cloud.Secrets, name) {
				env[name] = value
			}
		}
		if access.gatewayURL != "" && !isVendors {
			for _, name := range access.program.URLVariables {
				env[name] = access.gatewayURL
			}
		}
	}
	return env
}
