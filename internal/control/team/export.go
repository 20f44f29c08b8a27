package team

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/credential"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store/db"
)

// export is the state of one call of Export.
type export struct {
	*Service
	actor     control.Actor
	companyID string
	live      *live
	team      teamfile.Team
	lock      teamfile.Lock
	result    Exported

	size int64
	// taken is the set of folder paths that the export already uses, in lower case. folders maps each file tree that has
	// been added to the export to its folder.
	taken   map[string]bool
	folders map[string]string
	// pins maps the id of each pinned skill version to its name in the file.
	pins map[string]string
	// secretValues maps each secret name that is in use to the plain-text credential that the export has replaced with that
	// secret. The value is "" for a name that is reserved because the company already has or refers to such a secret.
	secretValues map[string]string
}

// Export returns the files that recreate a company when they are applied: belay.yaml, its lock, and the files that they refer to.
func (s *Service) Export(ctx context.Context, actor control.Actor, companyID string) (Exported, error) {
	company, err := s.Org.GetCompany(ctx, actor, companyID)
	if err != nil {
		return Exported{}, err
	}
	e := &export{
		Service: s, actor: actor, companyID: companyID, result: Exported{Warnings: []string{}},
		team:  teamfile.Team{Version: teamfile.Version, Company: org.CompanyDraft{Name: company.Name, IssuePrefix: company.IssuePrefix}},
		taken: map[string]bool{}, folders: map[string]string{}, pins: map[string]string{}, secretValues: map[string]string{},
	}
	if e.live, err = s.load(ctx, actor, companyID); err != nil {
		return Exported{}, err
	}
	if len(e.live.connectors)+len(e.live.connections) > 0 || slices.ContainsFunc(e.live.agents, liveAgent.hasPlainEnv) {
		if err := actor.RequireOperator("export connectors, connections or an agent's env, whose values only the operator sees"); err != nil {
			return Exported{}, err
		}
	}
	secrets, err := s.Store.ListSecrets(ctx, companyID, "", control.Highest)
	if err != nil {
		return Exported{}, err
	}
	e.reserveSecretNames(mapSlice(secrets, func(secret db.Secret) string { return secret.Key }))
	for _, part := range []func(context.Context) error{
		e.exportSkills, e.exportConnectors, e.exportConnections, e.exportAgents, e.exportForges, e.exportWork,
	} {
		if err := part(ctx); err != nil {
			return Exported{}, err
		}
	}
	if err := requireFingerprint(ctx, s.Store.Queries, companyID, e.live.fingerprint); err != nil {
		return Exported{}, err
	}
	return e.finish()
}

func (a liveAgent) hasPlainEnv() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(*a.entry.Env)), func(value org.EnvValue) bool { return value.Secret == "" })
}

func (e *export) finish() (Exported, error) {
	slices.Sort(e.team.Secrets)
	e.team.Secrets = slices.Compact(e.team.Secrets)
	text, err := teamfile.Encode(e.team, "Apply with: belay apply. For completion in an editor: belay apply --schema")
	if err != nil {
		return Exported{}, err
	}
	if err := teamfile.Parse(teamfile.Name, text).Err(); err != nil {
		return Exported{}, fault.New(fault.Conflict, "the company as it is would make a file that cannot be applied: %w", err)
	}
	lock, err := e.lock.Text()
	e.result.Files = append(teamfile.Files{
		teamfile.NewFile(teamfile.Name, text, false), teamfile.NewFile(teamfile.LockName(teamfile.Name), lock, false),
	}, e.result.Files...)
	return e.result, err
}

func (e *export) warn(format string, args ...any) {
	e.result.Warnings = append(e.result.Warnings, fmt.Sprintf(format, args...))
}

// exportedAgentName returns name, unless the export leaves that agent out. Then it warns and returns "". namedBy describes
// the entry that refers to the agent.
func (e *export) exportedAgentName(name, namedBy string) string {
	if slices.ContainsFunc(e.live.agents, func(a liveAgent) bool { return a.entry.Name == name && !a.employed() }) {
		e.warn("%s names the agent %s, which is terminated or not approved, so that is left out", namedBy, name)
		return ""
	}
	return name
}

// replaceCredentials replaces each plain-text value that looks like a credential with a reference to a secret, and adds a
// warning. It also adds every secret that the values refer to to the file's list of secrets. The parameter of describes the
// values' owner for messages, as in "agent dev". declared holds the names that are known to hold a credential.
func (e *export) replaceCredentials(of string, values *map[string]org.EnvValue, declared ...string) {
	for _, name := range slices.Sorted(maps.Keys(*values)) {
		value := (*values)[name]
		isDeclared := slices.ContainsFunc(declared, func(other string) bool { return strings.EqualFold(other, name) })
		if value.Secret == "" && value.Text != "" && (isDeclared || credential.Is(name, value.Text)) {
			value = org.EnvValue{Secret: e.secretName(of+"_"+name, value.Text)}
			e.warn("%s: %s is plain text that looks like a credential, so the file names the secret %s in its place; add that before you apply",
				of, name, value.Secret)
		}
		(*values)[name] = value
		if value.Secret != "" {
			e.team.Secrets = append(e.team.Secrets, value.Secret)
		}
	}
}

// warnOfCredential adds a warning if a field that cannot name a secret seems to hold a credential.
func (e *export) warnOfCredential(of, field string, texts ...string) {
	if slices.ContainsFunc(texts, credential.InText) {
		e.warn("%s: its %s seems to hold a credential, and the file holds it as it is; check it before you commit", of, field)
	}
}

// reserveSecretNames reserves the names of the company's stored secrets, and the secret names that its agents and
// connections refer to, so that secretName does not choose them.
func (e *export) reserveSecretNames(stored []string) {
	for _, key := range stored {
		e.secretValues[key] = ""
	}
	reserve := func(values map[string]org.EnvValue) {
		for _, value := range values {
			e.secretValues[value.Secret] = ""
		}
	}
	for _, a := range e.live.agents {
		reserve(*a.entry.Env)
	}
	for _, c := range e.live.connections {
		reserve(*c.entry.Settings)
		reserve(*c.entry.Headers)
		for _, key := range connection.URLSecretKeys(ptr.Value(c.entry.URL)) {
			e.secretValues[key] = ""
		}
		if c.entry.OAuth != nil {
			e.secretValues[c.entry.OAuth.ClientSecret] = ""
		}
	}
}

// secretName derives from label the name of the secret that will replace a credential, which must not be empty. It appends a
// number if that name is already in use for a different value.
func (e *export) secretName(label, text string) string {
	base := strings.ToUpper(strings.Trim(notInKey.ReplaceAllString(label, "_"), "_"))
	for name, n := base, 2; ; name, n = fmt.Sprintf("%s_%d", base, n), n+1 {
		if value, used := e.secretValues[name]; !used || value == text {
			e.secretValues[name] = text
			return name
		}
	}
}

var notInKey = regexp.MustCompile(`[^A-Za-z0-9]+`)

func (e *export) exportConnections(ctx context.Context) error {
	for _, c := range e.live.connections {
		entry, what := c.entry, "connection "+c.entry.Name
		e.replaceCredentials(what, entry.Settings, ptr.Value(entry.CredentialFields)...)
		e.replaceCredentials(what, entry.Headers, ptr.Value(entry.CredentialFields)...)
		e.warnOfCredential(what, "url", connection.WithoutURLSecrets(*entry.URL))
		e.warnOfCredential(what, "openapiUrl", ptr.Value(entry.OpenAPIURL))
		if entry.OAuth != nil && entry.OAuth.ClientSecret != "" {
			e.team.Secrets = append(e.team.Secrets, entry.OAuth.ClientSecret)
		}
		inURL := connection.URLSecretKeys(*entry.URL)
		e.team.Secrets = append(e.team.Secrets, inURL...)
		if address, err := url.Parse(*entry.URL); err == nil && len(address.Query()) > len(inURL) {
			e.warn("%s: its url has a query, which the file holds as it is; check it for keys before you commit", what)
		}
		entry.InboundAgent = e.exportedAgentName(entry.InboundAgent, what)
		if c.openAPIDigest != "" {
			document, err := e.Content.Read(ctx, c.openAPIDigest)
			if err != nil {
				return err
			}
			entry.OpenAPIFile = e.newFolder("connections", slug(entry.Name)) + "/openapi.yaml"
			e.result.Files = append(e.result.Files, teamfile.NewFile(entry.OpenAPIFile, document, false))
		}
		tools, err := lockedTools(ctx, e.Store.Queries, e.companyID, entry.Name)
		if err != nil {
			return err
		}
		if tools.Name != "" {
			e.lock.Connections = append(e.lock.Connections, tools)
		}
		e.team.Connections = append(e.team.Connections, withoutDefaults(entry, connectionDefaults(entry.Transport)))
	}
	return nil
}

func (e *export) exportAgents(ctx context.Context) (err error) {
	for _, a := range e.live.agents {
		if !a.employed() {
			continue
		}
		entry, what := a.entry, "agent "+a.entry.Name
		e.replaceCredentials(what, entry.Env)
		e.warnOfCredential(what, "command", ptr.Value(entry.Command)...)
		e.warnOfCredential(what, "baseUrl", ptr.Value(entry.BaseURL))
		entry.ReportsTo = jsonx.SetTo(e.exportedAgentName(ptr.Value(entry.ReportsTo.Value), what))
		entry.Fallback = new(slices.DeleteFunc(slices.Clone(*entry.Fallback), func(f org.Fallback) bool {
			return e.exportedAgentName(f.Agent, what) != f.Agent
		}))
		if entry.Instructions, err = e.exportInstructions(ctx, a); err != nil {
			return err
		}
		for _, assigned := range a.skills {
			pin := e.pins[ptr.Value(assigned.VersionID)]
			if e.live.skill(assigned.Key).ID == "" || assigned.VersionID != nil && pin == "" {
				e.warn("%s: its skill %s was deleted, so that is left out", what, assigned.Key)
				continue
			}
			entry.Skills = append(entry.Skills, teamfile.Assignment{Key: assigned.Key, Version: pin})
		}
		written := withoutDefaults(entry, agentDefaults(entry.Command))
		if sandbox := written.Sandbox; sandbox != nil && sandbox.Network == enum.NetworkAllowlist {
			written.Sandbox = new(*sandbox)
			written.Sandbox.Network = ""
		}
		written.Provider = entry.Provider // written even if it is the default, to make the file easier to read
		e.team.Agents = append(e.team.Agents, written)
	}
	return nil
}

func (e *export) exportWork(context.Context) error {
	for _, project := range e.live.projects {
		what := "project " + project.entry.Name
		e.warnOfCredential(what, "setup", ptr.Value(project.entry.Setup))
		e.warnOfCredential(what, "check", ptr.Value(project.entry.Check))
		if repository := ptr.Value(project.entry.Repository); source.IsURL(repository) {
			e.warnOfCredential(what, "repository", repository)
		}
		e.team.Projects = append(e.team.Projects, withoutDefaults(project.entry, projectDefaults()))
	}
	for _, r := range e.live.routines {
		entry := withoutDefaults(r.entry, routineDefaults())
		entry.Assignee = e.exportedAgentName(entry.Assignee, "routine "+entry.Title)
		for _, t := range r.triggers {
			entry.Triggers = append(entry.Triggers, withoutDefaults(t.entry, triggerDefaults(t.entry.Kind)))
		}
		e.team.Routines = append(e.team.Routines, entry)
	}
	e.team.Company.Allowance = ptr.NonZero(withoutDefaults(e.live.allowance, allowanceDefaults()))
	for _, b := range e.live.budgets {
		if e.exportedAgentName(b.entry.Agent, "budget "+*b.entry.Name) == b.entry.Agent {
			entry := withoutDefaults(b.entry, budgetDefaults())
			entry.Period = b.entry.Period
			e.team.Budgets = append(e.team.Budgets, entry)
		}
	}
	return nil
}
