package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
)

// Getenv returns a variable's value in an agent's env, or in a shell.
type Getenv func(name string) string

// Token is a credential that a program takes in place of its API key.
type Token struct {
	Variable string
	// Direct means that the vendor lets only its own program send the token, so it cannot go through the gateway.
	Direct bool
}

// Cloud is a platform that serves a vendor's models, and has a sign-in of its own.
type Cloud struct {
	Title string
	// Switch is the variable that makes the program use the platform.
	Switch string
	// Secrets and Settings are the variables that the program reads for it. Files are those that name a file of credentials.
	Secrets, Settings, Files []string
	// Needs lists groups of variables. One of each group must be set.
	Needs [][]string
	// URLs returns the endpoints that the program calls.
	URLs func(env Getenv) []string
}

// Variables lists all that belong to the platform.
func (c Cloud) Variables() []string {
	return slices.Concat([]string{c.Switch}, c.Secrets, c.Settings, c.Files)
}

// Check returns an error that names the variables of which one is missing.
func (c Cloud) Check(env Getenv) error {
	for _, group := range c.Needs {
		if !slices.ContainsFunc(group, func(name string) bool { return env(name) != "" }) {
			return fmt.Errorf("%s selects %s, which also needs one of %s", c.Switch, c.Title, strings.Join(group, ", "))
		}
	}
	return nil
}

// CloudIn returns the platform that the variables select.
func (p Program) CloudIn(env Getenv) (Cloud, bool) {
	for _, cloud := range p.Clouds {
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(env(cloud.Switch)))) {
			return cloud, true
		}
	}
	return Cloud{}, false
}

// KeyVariables lists the variables of the API key and of the tokens, in order of preference.
func (p Program) KeyVariables() []string {
	names := []string{p.KeyVariable}
	for _, token := range p.Tokens {
		names = append(names, token.Variable)
	}
	return names
}

// KeyIn returns the first of KeyVariables that is set, and its value. With none, it returns the API key's name.
func (p Program) KeyIn(env Getenv) (token Token, value string) {
	for _, token := range append([]Token{{Variable: p.KeyVariable}}, p.Tokens...) {
		if value := strings.TrimSpace(env(token.Variable)); value != "" {
			return token, value
		}
	}
	return Token{Variable: p.KeyVariable}, ""
}

// SignIn holds the credential that a program authenticates with. It is empty if the host's own settings decide.
type SignIn struct {
	// APIKey is the key or the token, and Variable its name.
	APIKey, Variable string
	// Login is the path of the login file.
	Login string
	// Cloud is set if the program signs in to a platform by itself. Files are the files that it must read for that.
	Cloud *Cloud
	Files []string
}

// SignIn finds the agent's credential. If there is none, the error says how to get one.
func (r *Run) SignIn(p Program) (s SignIn, err error) {
	usesLogin := r.Agent.Auth == enum.AuthLogin
	if cloud, selected := p.CloudIn(r.agentVariable); selected && !usesLogin {
		for _, name := range cloud.Files {
			if path := r.agentVariable(name); path != "" {
				s.Files = append(s.Files, path)
			}
		}
		if s.Cloud = &cloud; r.Preconfigured() {
			return s, nil
		}
		if err := cloud.Check(r.agentVariable); err != nil {
			return s, fmt.Errorf("%w in the agent's env", err)
		}
		return s, nil
	}
	if !usesLogin {
		token, value := p.KeyIn(r.agentVariable)
		s.APIKey, s.Variable = value, token.Variable
	}
	switch {
	case r.Preconfigured():
	case usesLogin:
		if s.Login = p.FindLogin(r.LoginDir); s.Login == "" {
			err = fmt.Errorf("no %s login%s: run `belay login %s` on the runner's machine, or give the agent a key in %s",
				p.Title, p.HostLoginNote(r.HostHome), p.Provider, p.KeyVariable)
		}
	case s.APIKey == "":
		err = fmt.Errorf("no API key for %s: set %s in the agent's env, or run `belay login %s` and set the agent's auth to login",
			p.Title, p.KeyVariable, p.Provider)
	}
	return s, err
}

func (r *Run) agentVariable(name string) string { return r.Agent.Env[name] }

// BaseURL is the endpoint that the agent's key is for: its baseUrl, or else the program's URL variable in its env.
// It is empty for the vendor's.
func (r *Run) BaseURL(p Program) string {
	_, url := p.URLFrom(r.agentVariable)
	return cmp.Or(r.Agent.BaseURL, url)
}

// Refused returns the run's error for a credential that the vendor rejected. It omits the vendor's message, which may
// quote part of the key; masking would not catch that.
func (s SignIn) Refused(p Program, status int) error {
	switch {
	case s.Cloud != nil:
		return fmt.Errorf("%s refused the agent's credentials (%d): renew them in its env", s.Cloud.Title, status)
	case s.APIKey != "":
		return fmt.Errorf("the model's vendor refused the API key (%d): check the agent's %s", status, s.Variable)
	case s.Login != "":
		return fmt.Errorf("the model's vendor refused %s's login (%d): run `belay login %s` on the runner's machine", p.Title, status, p.Provider)
	}
	return fmt.Errorf("the model's vendor refused %s's login (%d): sign in to %[1]s again on the runner's machine", p.Title, status)
}

// VertexURLs returns the endpoints of Google's Vertex AI in a region, and the one that issues its tokens.
func VertexURLs(region string) []string {
	urls := []string{"https://aiplatform.googleapis.com", "https://oauth2.googleapis.com", "https://www.googleapis.com"}
	if region != "" && region != "global" {
		urls = append(urls, "https://"+region+"-aiplatform.googleapis.com", "https://aiplatform."+region+".rep.googleapis.com")
	}
	return urls
}
