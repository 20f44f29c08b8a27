package registry

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/git"
)

// Rewrite says that the user's git fetches a URL that starts with Prefix from Base, as url.BASE.insteadOf does.
type Rewrite struct {
	// Neither has credentials.
	Prefix, Base string
}

func (p *Private) findRewrites(user User) {
	for _, entry := range git.Split(user.Ask("git", "config", "-z", "--get-regexp", `^url\..*\.insteadof$`)) {
		key, prefix, _ := strings.Cut(entry, "\n")
		base := strings.TrimSuffix(strings.TrimPrefix(key, "url."), ".insteadof")
		if address, err := url.Parse(base); err == nil && address.User != nil && strings.HasPrefix(address.Scheme, "http") {
			p.addUser(address.User)
		}
		if strings.HasPrefix(base, "http") {
			base = git.WithoutCredentials(base)
		}
		if prefix != "" && (!strings.HasPrefix(prefix, "http") || git.WithoutCredentials(prefix) == prefix) {
			p.addRewrite(Rewrite{Prefix: prefix, Base: base})
		}
	}
}

func (p *Private) addRewrite(added Rewrite) {
	if !slices.ContainsFunc(p.Rewrites, func(r Rewrite) bool { return r.Prefix == added.Prefix }) {
		p.Rewrites = append(p.Rewrites, added)
	}
}

var modulePath = regexp.MustCompile(`[\w-]+(\.[\w-]+)+/[^\s"]+`)

// findPrivateModules adds the hosts of the modules that Go fetches with git and not from its proxy. A host with a
// wildcard is known only from the modules in go.mod.
func (p *Private) findPrivateModules(patterns, goMod string) {
	paths := strings.Split(patterns, ",")
	for _, path := range modulePath.FindAllString(goMod, -1) {
		if module.MatchPrefixPatterns(patterns, path) {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		host, _, _ := strings.Cut(strings.TrimSpace(path), "/")
		base := "https://" + host + "/"
		target, valid := allowlist.TargetOf(base)
		if !valid || !strings.Contains(host, ".") || strings.ContainsAny(host, "*?[") {
			continue
		}
		if rule := (allowlist.Rule{Target: target}); !slices.Contains(p.Rules, rule) {
			p.Rules = append(p.Rules, rule)
		}
		if !slices.ContainsFunc(p.Rewrites, func(r Rewrite) bool { return strings.HasPrefix(base, r.Prefix) }) {
			p.addRewrite(Rewrite{Prefix: base, Base: base})
		}
	}
}
