package runner

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/egress"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

const (
	// firstProxyPort is above the ports that Linux gives out by itself, and unlikely to be one that a project uses.
	firstProxyPort = 61080
	// listHostsLimit is how long a refusal waits for the server to say whether a person has allowed the host.
	listHostsLimit = 5 * time.Second
)

// network is a run's way out of its sandbox. Everything that it starts ends with the run.
type network struct {
	loopback proc.Loopback
	outbound *egress.Outbound
	// proxyURL is empty if the network is open.
	proxyURL string
	ctx      context.Context
	serving  sync.WaitGroup
	contacts contacts
	// tunnels is nil until the run has a network.
	tunnels atomic.Pointer[tunnels]

	mu sync.Mutex
	// own are Belay's endpoints, which the run's list of hosts leaves out.
	own []allowlist.Target
	// derived are the rules for the model and the registries. given are the agent's and the project's.
	derived, given []allowlist.Rule
}

// connect finds the repository's registries, and starts the proxy and the forwards unless the agent's network is open.
// repository is nil for a plain folder.
func (r *run) connect(repository *workspace.Repository) error {
	if err := r.findRegistries(repository); err != nil {
		return err
	}
	n := &r.network
	n.outbound = egress.NewOutbound(r.start.Agent.Env)
	if r.hub.config.Resolve != nil {
		n.outbound.Resolve = r.hub.config.Resolve
	}
	ctx, cancel := context.WithCancel(context.Background())
	n.ctx = ctx
	r.cleanUps = append(r.cleanUps, func() {
		cancel()
		n.serving.Wait()
		n.outbound.Close()
	})

	n.derived = r.modelRules()
	proxy := &egress.Proxy{Outbound: n.outbound, Rules: r.networkRules, Record: r.recordContact}
	switch r.networkMode() {
	case enum.NetworkOpen:
		r.serveTunnels(egress.Proxy{Outbound: n.outbound, Open: true})
		return nil
	case enum.NetworkNone:
		proxy.Advice = "This agent has no network"
	case enum.NetworkAllowlist:
		proxy.Advice = "A person can allow it from Belay's inbox while the run goes on"
		n.derived = append(n.derived, r.registries.Rules...)
		n.setGiven(slices.Concat(r.start.Agent.Allow, r.project().Hosts))
	}
	if server, valid := allowlist.TargetOf(r.start.ServerURL); valid {
		n.own = append(n.own, server)
	}
	r.forwardLocalPorts()
	r.serveTunnels(*proxy)
	listener, err := r.listenForProxy()
	if err != nil {
		return fmt.Errorf("open the run's proxy: %w", err)
	}
	n.proxyURL = "http://" + listener.Addr().String()
	n.serving.Go(func() { proxy.Serve(ctx, listener) })
	return nil
}

// networkMode is the agent's setting. A server that sends none gets the safe one.
func (r *run) networkMode() enum.Network {
	if mode := r.start.Agent.Network; mode == enum.NetworkOpen || mode == enum.NetworkNone {
		return mode
	}
	return enum.NetworkAllowlist
}

// forwardLocalPorts makes each allowed port of this machine answer on the sandbox's own loopback.
func (r *run) forwardLocalPorts() {
	n := &r.network
	for _, rule := range r.networkRules(n.ctx, false) {
		if rule.Host != allowlist.Localhost || rule.PublicOnly || n.loopback.Serves(rule.Port) {
			continue
		}
		listener, _ := n.loopback.ListenInside(rule.Port) // the port is free
		n.serving.Go(func() {
			egress.Forward(n.ctx, listener, rule.Port, func() { _ = r.recordContact(rule.Target.String(), rule.Target, nil) })
		})
	}
}

// listenForProxy keeps the proxy off the machine's loopback if it can, since it asks for no password.
func (r *run) listenForProxy() (net.Listener, error) {
	if !r.system.Enforced().Namespaces {
		return r.network.loopback.Listen()
	}
	port := uint16(firstProxyPort)
	for r.network.loopback.Serves(port) {
		port++
	}
	return r.network.loopback.ListenInside(port)
}

// listen opens one of Belay's own endpoints for the run. Other processes of the machine can reach it too.
func (n *network) listen() (net.Listener, error) {
	listener, err := n.loopback.Listen()
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	// Some programs send even their requests for loopback to the proxy.
	target, _ := allowlist.ParseTarget(listener.Addr().String())
	n.own = append(n.own, target)
	return listener, nil
}

func (n *network) isOwn(target allowlist.Target) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.own, target)
}

// networkRules returns all that the run may reach. With latest, it first asks the server for the agent's and the
// project's hosts as they are now.
func (r *run) networkRules(ctx context.Context, latest bool) []allowlist.Rule {
	if latest && r.networkMode() == enum.NetworkAllowlist && !r.isJob() {
		r.reloadHosts(ctx)
	}
	n := &r.network
	n.mu.Lock()
	defer n.mu.Unlock()
	rules := slices.Concat(n.derived, n.given)
	for _, target := range n.own {
		rules = append(rules, allowlist.Rule{Target: target})
	}
	return rules
}

// reloadHosts leaves the hosts as they were if the server does not answer.
func (r *run) reloadHosts(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, listHostsLimit)
	defer cancel()
	reply, err := r.hub.call(ctx, wire.Message{ListHosts: &wire.ListHosts{Lease: r.start.Lease}})
	if err == nil && reply.Hosts != nil {
		r.network.setGiven(reply.Hosts.Allowed)
	}
}

// setGiven skips an entry that this runner cannot read, which then allows nothing. The server has checked them all.
func (n *network) setGiven(entries []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.given = nil
	for _, entry := range entries {
		if rule, err := allowlist.Parse(entry); err == nil {
			n.given = append(n.given, rule)
		}
	}
}

// networkGuide tells the agent what a refusal means, since most programs show only its status.
func (r *run) networkGuide() string {
	const refusal = "A 403 from the proxy in $HTTPS_PROXY, or a name that does not resolve, comes from that limit. Do not try to get round it."
	switch r.networkMode() {
	case enum.NetworkNone:
		return "Your sandbox has no network, besides servers that you start yourself. " + refusal
	case enum.NetworkAllowlist:
		return "Your sandbox reaches only the project's package registries, the hosts that a person has allowed, and servers that you " +
			"start yourself. " + refusal + " A person is told of each refused host and can allow it while you work, so go on with " +
			"what you can and try again later. If you cannot finish without the host, say so with block_task. The services on the " +
			"machine's own localhost, such as a database, are out of reach unless a person adds `--allow localhost:PORT`; ask for that."
	case enum.NetworkOpen:
	}
	return ""
}
