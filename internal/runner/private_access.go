package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/gitrelay"
)

// minTokenLength is the length below which a registry's credential is not searched for in files, where a password such
// as "password" occurs by chance. It is still masked in output.
const minTokenLength = 10

// privateAccess is how a run reaches the user's private registries and repositories.
type privateAccess struct {
	relay *gitrelay.Relay
	// standing is what every process of the run gets.
	standing grant
	// inUse is set while the processes that start have the tokens.
	inUse bool
}

// grant is the variables that give a process some access, and the folder of the files that they name.
type grant struct {
	env map[string]string
	dir string
}

func (g grant) paths() []string {
	if g.dir == "" {
		return nil
	}
	return []string{g.dir}
}

// sharesTokens reports whether the agent gets the user's tokens. A replay or a review gets them no more than it gets secrets.
func (r *run) sharesTokens() bool {
	return r.project().ShareRegistryTokens && !r.start.Replay && !r.start.NoSecrets
}

// withholdsTokens reports whether there is private access that only a setup on trusted code gets.
func (r *run) withholdsTokens() bool {
	return !r.registries.Private.IsEmpty() && !r.sharesTokens() && !r.usesHostHome()
}

// registryTokens are the user's credentials that no file and no commit may hold.
func (r *run) registryTokens() []string {
	if r.registries.Private == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.registries.Private.Secrets), func(token string) bool { return len(token) < minTokenLength })
}

// openPrivateAccess masks the user's tokens, starts the git relay, and grants what all of the run's processes may have.
func (r *run) openPrivateAccess() (err error) {
	private := r.registries.Private
	r.masker.Add(private.Secrets...)
	// In the user's own home, the user's own git settings hold.
	if len(private.Rewrites) > 0 && !r.usesHostHome() && isFolderName(r.project().ID) {
		if err := r.startGitRelay(); err != nil {
			return fmt.Errorf("open the run's git relay: %w", err)
		}
	}
	if r.sharesTokens() {
		r.registries.Rules, r.access.inUse = append(r.registries.Rules, private.Rules...), true
	}
	var revoke func()
	r.access.standing, revoke, err = r.grantAccess(r.sharesTokens())
	r.cleanUps = append(r.cleanUps, revoke)
	return err
}

func (r *run) startGitRelay() error {
	listener, err := r.network.listen()
	if err != nil {
		return err
	}
	r.access.relay = &gitrelay.Relay{
		URL: "http://" + listener.Addr().String(), Dir: filepath.Join(r.hub.config.Home, "caches", "git", r.project().ID),
		Rewrites: r.registries.Private.Rewrites, Mask: r.masker.String,
		Fetched: func(address string, err error) {
			if err == nil {
				r.status("fetched " + address + " with your git")
			}
		},
	}
	server := &http.Server{
		Handler: r.access.relay, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return r.ctx },
	}
	go func() { _ = server.Serve(listener) }() // it ends only with Close
	r.cleanUps = append(r.cleanUps, func() { _ = server.Close() })
	return nil
}

// grantAccess gives the git dependencies that were fetched before and, with tokens, all that is private. The tokens' files
// are in the run's own folder, and never in a home. The caller must call revoke, even after an error.
func (r *run) grantAccess(tokens bool) (g grant, revoke func(), err error) {
	private, endRelay := r.registries.Private, func() {}
	g.env = map[string]string{}
	if tokens && !private.IsEmpty() {
		maps.Copy(g.env, private.Env)
		g.dir, err = os.MkdirTemp(r.folders.lock.Name(), "tokens-")
		write := func(name string, lines []string, variables ...string) {
			path := filepath.Join(g.dir, name)
			for _, variable := range variables {
				g.env[variable] = path
			}
			err = errors.Join(err, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
		}
		if err == nil && len(private.NPMRC) > 0 && !r.usesHostHome() {
			write("npmrc", slices.Concat(r.registries.NPMRC, private.NPMRC), "NPM_CONFIG_USERCONFIG", "npm_config_userconfig")
		}
		if err == nil && len(private.Netrc) > 0 {
			write("netrc", private.Netrc, "NETRC")
		}
		maps.DeleteFunc(g.env, func(name, _ string) bool { _, own := r.start.Agent.Env[name]; return own })
	}
	if r.access.relay != nil {
		var settings [][2]string
		settings, endRelay = r.access.relay.Grant(tokens && r.networkMode() != enum.NetworkNone)
		count, _ := strconv.Atoi(r.start.Agent.Env["GIT_CONFIG_COUNT"]) // most agents have no settings of their own
		for _, setting := range settings {
			g.env[fmt.Sprint("GIT_CONFIG_KEY_", count)], g.env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = setting[0], setting[1]
			count++
		}
		g.env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	}
	return g, func() {
		endRelay()
		if g.dir != "" {
			_ = proc.RemoveTree(g.dir) // no later sandbox has it, and it goes with the run's folder
		}
	}, err
}

// allowForNow adds to the run's hosts until the returned function is called.
func (r *run) allowForNow(rules []allowlist.Rule) (end func()) {
	n := &r.network
	n.mu.Lock()
	defer n.mu.Unlock()
	before := n.derived
	if r.networkMode() == enum.NetworkAllowlist {
		n.derived = slices.Concat(before, rules)
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.derived = before
	}
}
