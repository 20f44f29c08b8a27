package mcpconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/credential"
)

// Plan says how a server is imported: as a remote connection if it has a URL, and otherwise as a connector with its connection.
type Plan struct {
	URL   string
	OAuth *OAuth

	Source, Bin       string
	With, Args, Allow []string

	// Plain and Secret hold the connection's headers or settings, by whether they are to be stored as secrets.
	// A secret that URL refers to is no header.
	Plain, Secret map[string]string
	// Awaited are further secrets, for which the connection waits.
	Awaited []Awaited
	// Copies says what is copied of a local program.
	Copies string

	DeniedTools    []string
	TimeoutSeconds int
	Notes          []string
}

// planner fills in a Plan while it follows a server's command.
type planner struct {
	Machine
	Plan
	server       Server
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
	p := &planner{Machine: m, server: s, dir: s.Dir, env: map[string]string{}, headers: map[string]string{}, Plan: Plan{
		URL: s.URL, OAuth: s.OAuth, Plain: map[string]string{}, Secret: map[string]string{},
		DeniedTools: s.DeniedTools, TimeoutSeconds: s.TimeoutSeconds, Notes: slices.Clone(s.Notes),
	}}
	maps.Copy(p.env, s.Env)
	maps.Copy(p.headers, s.Headers)
	if s.URL == "" {
		if err := p.follow(append([]string{s.Command}, s.Args...)); err != nil {
			err = cmp.Or(s.requireSet(err.Error()), err) // a path or a package that is not found may lack a variable
			return Plan{}, err
		}
	}
	finish := p.finishConnector
	if p.Source == "" {
		finish = p.finishRemote
	}
	if err := finish(); err != nil {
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

func (p *planner) finishConnector() error {
	if err := p.server.requireSet(append([]string{p.Source, p.Bin, p.dir}, p.With...)...); err != nil {
		return err
	}
	p.Allow = slices.Insert(p.Allow, 0, "network")
	p.Copies = (&release.Host{Home: p.BelayHome, Env: []string{"HOME=" + p.Home}}).DescribeCopy(p.Source, p.Bin)
	if strings.HasPrefix(p.Source+"@", playwrightPackage+"@") {
		p.note("with `network` its browser cannot open what a run serves; %s", browserRecipe)
	}
	if err := p.hideArguments(); err != nil {
		return err
	}
	p.placeArguments()
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		switch value := p.env[name]; {
		case slices.Contains(hostsOwnEnv, name) || strings.HasPrefix(name, "BELAY_CONNECTOR_"):
			p.note("the variable %s is left out, since a connector has its own", name)
		case name == "PATH", p.whyMissing(name, value) != "":
			p.keep(name, value)
		case p.server.isKey(name, value) && !exists(p.absolute(p.dir, value)):
			p.keep(name, value) // a key is never quoted as a path
		default:
			p.keep(name, p.place(name, value, false))
		}
	}
	return nil
}

// hideArguments puts a reference to a secret in place of each argument that is a key or is missing.
func (p *planner) hideArguments() error {
	given := slices.Clone(p.Args)
	for at, value := range given {
		name, flag, prefix := fmt.Sprint("ARGUMENT_", at+1), "", ""
		if before, after, found := strings.Cut(value, "="); found && valueName.MatchString(strings.TrimLeft(before, "-")) && before[0] == '-' {
			flag, prefix, value = before, before+"=", after
		} else if at > 0 && strings.HasPrefix(given[at-1], "-") && !strings.Contains(given[at-1], "=") {
			flag = given[at-1]
		}
		switch {
		case p.await(name, flag, value):
			if release.IsNative(p.Source) {
				return cmp.Or(p.server.requireSet(value),
					fmt.Errorf("its argument %d is a placeholder; put the real text there, and import again", at+1))
			}
		case !credential.InArgument(given, at) && !p.server.holdsKey(value):
			continue
		case release.IsNative(p.Source):
			return errors.New("its arguments hold a key, which any process could read; move that to env, or if it is none use `belay connector add`")
		default:
			p.Secret[name] = value
		}
		p.Args[at] = prefix + SecretReference(name)
	}
	return nil
}

func (p *planner) keep(name, value string) {
	switch {
	case !valueName.MatchString(name):
		p.note("%.60q is left out, since a name has only letters, digits, underscores and hyphens", name)
	case p.await(name, name, value):
	case p.server.isKey(name, value):
		p.Secret[name] = value
	default:
		p.Plain[name] = value
	}
}
