package teamfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/testpath"
)

// checker does the validation that the schema cannot, such as of references between entries and of mutually exclusive fields.
type checker struct {
	*Document
	// decodedCleanly is false if decoding dropped invalid values. In that case missing values are not reported, since they
	// may be the dropped values.
	decodedCleanly                                    bool
	projects, skills, connectors, connections, agents names
}

// resolveReference checks that *name is one of the names in the list to, and rewrites *name with the exact spelling from
// that list. An empty name is allowed.
func (c *checker) resolveReference(to names, name *string, at Place) {
	if *name = strings.TrimSpace(*name); *name == "" {
		return
	}
	switch found := slices.DeleteFunc(slices.Clone(to.all), func(other string) bool { return !to.same(other, *name) }); {
	case len(found) == 0 && (c.decodedCleanly || !slices.Contains(to.all, "")):
		c.Add(at, "the file has no %s %.100q%s", to.kind, *name, Hint(*name, to.all))
	case len(found) > 1 && to.kind == "project":
		c.Add(at, "more than one project is named %q; rename one", *name)
	case len(found) > 0:
		*name = found[0]
	}
}

func (c *checker) path(value *string, kind PathKind, at Place) {
	if *value == "" {
		return
	}
	clean, err := source.CleanPath(*value)
	if err != nil || clean == "." {
		c.Add(at, "the path %.200q must lead to something inside this file's folder, as in skills/testing", *value)
		return
	}
	*value = clean
	c.Paths = append(c.Paths, Path{clean, kind, at})
}

// oneOf reports a problem unless exactly one of the values is set. keys names the fields for the message.
func (c *checker) oneOf(at Place, keys string, values ...string) {
	if given := len(slices.DeleteFunc(values, func(value string) bool { return value == "" })); given > 1 || given == 0 && c.decodedCleanly {
		c.Add(at, "give exactly one of %s", keys)
	}
}

func (c *checker) values(values *map[string]org.EnvValue, at Place) {
	if values != nil {
		for name, value := range *values {
			c.useSecret(value.Secret, at.At(name))
		}
	}
}

func (c *checker) checkSkills() {
	origin := func(o *SkillOrigin, at Place) {
		c.oneOf(at, "folder, for files beside this one, and source, for a git URL", o.Folder, o.Source)
		c.path(&o.Folder, SourceFolder, at.At("folder"))
		switch o.Source, o.Ref = strings.TrimSpace(o.Source), strings.TrimSpace(o.Ref); {
		case o.Source != source.WithoutCredentials(o.Source):
			c.Add(at.At("source"), "source holds credentials; remove them, and give git on the server a credential helper")
		case o.Source != "" && !source.IsURL(o.Source) && !strings.HasPrefix(o.Source, "/"):
			c.Add(at.At("source"), "source is a whole URL or an absolute path; for files beside this one, write folder")
		case o.Folder != "" && o.Ref != "":
			c.Add(at.At("ref"), "ref goes with a git source, not with a folder")
		}
	}
	for i := range c.Skills {
		s := &c.Skills[i]
		origin(&s.SkillOrigin, At("skills", i))
		for j := range s.Versions {
			origin(&s.Versions[j].SkillOrigin, At("skills", i, "versions", j))
			if name := s.Versions[j].Name; name != "" && slices.ContainsFunc(s.Versions[:j], func(v SkillVersion) bool { return v.Name == name }) {
				c.Add(At("skills", i, "versions", j), "two versions are named %q; rename one", name)
			}
		}
	}
}

func (c *checker) checkConnections() {
	for i := range c.Connectors {
		c.oneOf(At("connectors", i),
			"folder, for files beside this one, and source, as in npm:NAME@VERSION", c.Connectors[i].Folder, c.Connectors[i].Source)
		c.path(&c.Connectors[i].Folder, SourceFolder, At("connectors", i, "folder"))
	}
	for i := range c.Connections {
		entry, at := &c.Connections[i], At("connections", i)
		c.resolveReference(c.connectors, &entry.Connector, at.At("connector"))
		c.resolveReference(c.agents, &entry.InboundAgent, at.At("inboundAgent"))
		c.resolveReference(c.projects, &entry.InboundProject, at.At("inboundProject"))
		c.path(&entry.OpenAPIFile, OneFile, at.At("openapiFile"))
		c.values(entry.Settings, at.At("settings"))
		c.values(entry.Headers, at.At("headers"))
		for _, key := range connection.URLSecretKeys(ptr.Value(entry.URL)) {
			c.useSecret(key, at.At("url"))
		}
		if entry.OpenAPIFile != "" {
			c.oneOf(at.At("openapiFile"), "openapiFile and openapiUrl", entry.OpenAPIFile, ptr.Value(entry.OpenAPIURL))
		}
		if entry.OAuth != nil {
			c.useSecret(entry.OAuth.ClientSecret, at.At("oauth", "clientSecret"))
		}
	}
}

func (c *checker) checkAgents() {
	managers := map[string]string{}
	for i := range c.Agents {
		agent, at := &c.Agents[i], At("agents", i)
		if manager := agent.ReportsTo.Value; manager != nil {
			c.resolveReference(c.agents, manager, at.At("reportsTo"))
			managers[agent.Name] = *manager
		}
		c.values(agent.Env, at.At("env"))
		for j := range ptr.Value(agent.Fallback) {
			entry := &(*agent.Fallback)[j]
			entry.Model = strings.TrimSpace(entry.Model)
			c.resolveReference(c.agents, &entry.Agent, at.At("fallback", j, "agent"))
			c.oneOf(at.At("fallback", j), "model and agent", entry.Model, entry.Agent)
		}
		if agent.Sandbox != nil {
			c.resolveProjects(&agent.Sandbox.Projects, at.At("sandbox", "projects"))
			c.checkHosts(agent.Sandbox.Allow, at.At("sandbox", "allow"))
		}
		if given := agent.Instructions; given != nil {
			c.oneOf(at.At("instructions"), "file, folder and source", given.File, given.Folder, given.Source)
			c.path(&given.File, OneFile, at.At("instructions", "file"))
			c.path(&given.Folder, InstructionFolder, at.At("instructions", "folder"))
		}
		for j := range agent.Grants {
			c.resolveReference(c.connections, &agent.Grants[j].Connection, at.At("grants", j, "connection"))
		}
		for j := range agent.Skills {
			c.checkAssignment(&agent.Skills[j], at.At("skills", j))
		}
	}
	for i, agent := range c.Agents {
		for next, steps := managers[agent.Name], 0; next != "" && steps < len(managers); next, steps = managers[next], steps+1 {
			if next == agent.Name {
				c.Add(At("agents", i, "reportsTo"), "reportsTo would make %s its own manager", agent.Name)
			}
		}
	}
}

// resolveProjects checks a list of projects' names, and sorts it, since its order has no meaning.
func (c *checker) resolveProjects(names *[]string, at Place) {
	for i := range *names {
		if strings.TrimSpace((*names)[i]) == "" && c.decodedCleanly {
			c.Add(at.At(i), "a project's name is blank")
		}
		c.resolveReference(c.projects, &(*names)[i], at.At(i))
	}
	slices.Sort(*names)
	*names = slices.Compact(*names)
}

// checkHosts checks a list of allowed hosts, and trims each.
func (c *checker) checkHosts(entries []string, at Place) {
	for i, entry := range entries {
		entries[i] = strings.TrimSpace(entry)
		if _, err := allowlist.Parse(entry); err != nil && c.decodedCleanly {
			c.Add(at.At(i), "%v", err)
		}
	}
}

func (c *checker) checkAssignment(a *Assignment, at Place) {
	if strings.TrimSpace(a.Key) == "" && c.decodedCleanly {
		c.Add(at, "a skill's key is blank")
	}
	c.resolveReference(c.skills, &a.Key, at)
	if i := slices.Index(c.skills.all, a.Key); i >= 0 {
		versions := names{kind: fmt.Sprintf("version of %s named", a.Key), exact: true}
		for _, version := range c.Skills[i].Versions {
			versions.all = append(versions.all, version.Name)
		}
		c.resolveReference(versions, &a.Version, at.At("version"))
	}
}

func (c *checker) checkWork() {
	for i, project := range c.Projects {
		c.checkHosts(ptr.Value(project.Hosts), At("projects", i, "hosts"))
		for j, pattern := range ptr.Value(project.TestPaths) {
			if err := testpath.Check(pattern); err != nil && c.decodedCleanly {
				c.Add(At("projects", i, "testPaths", j), "%v", err)
			}
		}
	}
	collectNames(c.Document, "forges", "name", c.Forges, true, func(i int) *string { return &c.Forges[i].Name })
	for i := range c.Forges {
		c.resolveReference(c.agents, &c.Forges[i].Agent, At("forges", i, "agent"))
	}
	for i := range c.Routines {
		r := &c.Routines[i]
		r.Title = strings.TrimSpace(r.Title)
		c.resolveReference(c.agents, &r.Assignee, At("routines", i, "assignee"))
		c.resolveReference(c.projects, &r.Project, At("routines", i, "project"))
	}
	for i := range c.Budgets {
		b := &c.Budgets[i]
		b.Name = new(strings.TrimSpace(ptr.Value(b.Name)))
		c.resolveReference(c.agents, &b.Agent, At("budgets", i, "agent"))
		c.resolveReference(c.projects, &b.Project, At("budgets", i, "project"))
		if b.Agent != "" {
			c.oneOf(At("budgets", i), "agent and project, or neither", b.Agent, b.Project)
		}
	}
}
