package mcpconfig

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
)

// Plan says how a server is imported: as a remote connection if it has a URL, and otherwise as a connector with its connection.
type Plan struct {
	URL   string
	OAuth *OAuth

	Source, Bin       string
	With, Args, Allow []string

	// Plain and Secret hold the connection's headers or settings, by whether they are to be stored as secrets.
	Plain, Secret map[string]string

	DeniedTools    []string
	TimeoutSeconds int
	Notes          []string
}

// planner fills in a Plan while it follows a server's command.
type planner struct {
	Machine
	Plan
	dir          string
	env, headers map[string]string
	// readOnly are the paths that a container could only read.
	readOnly []string
}

var (
	valueName   = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	hostsOwnEnv = []string{"HOME", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"}
)

// Plan works out how to import a server, or says why it cannot be.
func (m Machine) Plan(s Server) (Plan, error) {
	if s.Problem != nil {
		return Plan{}, s.Problem
	}
	p := &planner{Machine: m, dir: s.Dir, env: map[string]string{}, headers: map[string]string{}, Plan: Plan{
		URL: s.URL, OAuth: s.OAuth, Plain: map[string]string{}, Secret: map[string]string{},
		DeniedTools: s.DeniedTools, TimeoutSeconds: s.TimeoutSeconds, Notes: slices.Clone(s.Notes),
	}}
	maps.Copy(p.env, s.Env)
	maps.Copy(p.headers, s.Headers)
	if s.URL == "" {
		if err := p.follow(append([]string{s.Command}, s.Args...)); err != nil {
			return Plan{}, err
		}
	}
	finish := p.finishConnector
	if p.Source == "" {
		finish = p.finishRemote
	}
	if err := finish(s); err != nil {
		return Plan{}, err
	}
	return p.Plan, nil
}

func (p *planner) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *planner) allow(permission string) {
	if !slices.Contains(p.Allow, permission) {
		p.Allow = append(p.Allow, permission)
	}
}

func (p *planner) finishRemote(s Server) error {
	if keyInURL(p.URL) || s.holdsKey(p.URL) {
		return errors.New("its url holds a key; move that to a header, or if it is none use `belay connection add`")
	}
	if address, err := url.Parse(p.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("its url is not an http or https address; give it one")
	}
	for _, name := range slices.Sorted(maps.Keys(p.headers)) {
		if value := strings.TrimSpace(p.headers[name]); value != "" && value != "Bearer" {
			p.keep(name, value, s)
		}
	}
	return nil
}

func (p *planner) finishConnector(s Server) error {
	p.Allow = slices.Insert(p.Allow, 0, "network")
	for _, at := range s.keysInArguments(p.Args) {
		if release.IsNative(p.Source) {
			return errors.New("its arguments hold a key, which any process could read; move that to env, or if it is none use `belay connector add`")
		}
		name, flag := fmt.Sprint("ARGUMENT_", at+1), ""
		if before, _, found := strings.Cut(p.Args[at], "="); found && valueName.MatchString(strings.TrimLeft(before, "-")) && before[0] == '-' {
			flag = before + "="
		}
		if value := strings.TrimPrefix(p.Args[at], flag); value != "" {
			p.Secret[name], p.Args[at] = value, flag+"${secrets."+name+"}"
		}
	}
	p.placeArguments()
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		switch value := p.env[name]; {
		case slices.Contains(hostsOwnEnv, name) || strings.HasPrefix(name, "BELAY_CONNECTOR_"):
			p.note("the variable %s is left out, since a connector has its own", name)
		case name == "PATH":
			p.keep(name, value, s)
		case LooksLikeKey(name, value) && !exists(p.absolute(p.dir, value)):
			p.keep(name, value, s) // a key is never quoted as a path
		default:
			p.keep(name, p.place(name, value, false), s)
		}
	}
	return nil
}

func (p *planner) keep(name, value string, s Server) {
	switch {
	case !valueName.MatchString(name):
		p.note("%.60q is left out, since a name has only letters, digits, underscores and hyphens", name)
	case LooksLikeKey(name, value) || s.holdsKey(value):
		p.Secret[name] = value
	default:
		p.Plain[name] = value
	}
}
