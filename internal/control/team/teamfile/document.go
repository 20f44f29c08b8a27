package teamfile

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/org"
)

// Document is a belay.yaml that has been read. Its names are trimmed, its paths are clean, and each
// reference is spelt as the entry that it means.
type Document struct {
	Team
	*Report
	// Paths are the files and folders that it names, and SecretUses the secrets.
	Paths      []Path
	SecretUses []SecretUse
}

// PathKind says how what a path names is read.
type PathKind int

// The kinds of path.
const (
	OneFile PathKind = iota
	InstructionFolder
	SourceFolder
)

// Path is a file or a folder beside belay.yaml.
type Path struct {
	Path string
	Kind PathKind
	At   Place
}

// SecretUse is a place that names a secret.
type SecretUse struct {
	Key string
	At  Place
}

// Parse reads a belay.yaml. Its problems are in the document's report, to which callers add their own.
func Parse(name string, data []byte) *Document {
	d := &Document{}
	d.Report = decode(name, data, teamSchema(), &d.Team)
	d.Company.Name, d.Company.IssuePrefix = strings.TrimSpace(d.Company.Name), strings.ToUpper(d.Company.IssuePrefix)
	for i, key := range d.Secrets {
		d.useSecret(key, At("secrets", i))
	}
	// A value that was refused is missing now, which is not worth a second report.
	whole := len(d.problems) == 0
	c := &checker{
		Document: d, whole: whole,
		projects:    declare(d, "projects", "name", d.Projects, false, func(i int) *string { return &d.Projects[i].Name }),
		skills:      declare(d, "skills", "key", d.Skills, true, func(i int) *string { return &d.Skills[i].Key }),
		connectors:  declare(d, "connectors", "name", d.Connectors, true, func(i int) *string { return &d.Connectors[i].Name }),
		connections: declare(d, "connections", "name", d.Connections, true, func(i int) *string { return &d.Connections[i].Name }),
		agents:      declare(d, "agents", "name", d.Agents, true, func(i int) *string { return &d.Agents[i].Name }),
	}
	c.checkSkills()
	c.checkConnections()
	c.checkAgents()
	c.checkWork()
	return d
}

func (d *Document) useSecret(key string, at Place) {
	if key != "" {
		d.SecretUses = append(d.SecretUses, SecretUse{key, at})
	}
}

// names are those that a file gives to the entries of one kind.
type names struct {
	kind string
	all  []string
	// exact is true where names that differ in letter case are two names.
	exact bool
}

func (n names) same(a, b string) bool { return a == b || !n.exact && org.NameKey(a) == org.NameKey(b) }

func declare[T any](d *Document, list, field string, entries []T, unique bool, nameOf func(int) *string) names {
	declared := names{kind: strings.TrimSuffix(list, "s"), exact: list != "agents" && list != "connections"}
	for i := range entries {
		name := nameOf(i)
		*name = strings.TrimSpace(*name)
		if first := slices.IndexFunc(declared.all, func(other string) bool {
			return declared.same(other, *name)
		}); first >= 0 && unique && *name != "" {
			d.Add(At(list, i, field), "the %s %q is at line %d already; give each its own %s",
				declared.kind, *name, d.line(At(list, first, field)), field)
		}
		declared.all = append(declared.all, *name)
	}
	return declared
}
