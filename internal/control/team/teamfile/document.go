package teamfile

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/org"
)

// Document is a parsed belay.yaml. Its names are trimmed, its paths are cleaned, and each reference is spelled exactly like
// the name of the entry that it refers to.
type Document struct {
	Team
	*Report
	// Paths are the files and folders that it names, and SecretUses the secrets.
	Paths      []Path
	SecretUses []SecretUse
}

// PathKind says how the file or folder at a path is read.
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

// SecretUse is a reference to a secret, with its place in the file.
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
	// decode leaves out invalid values. If there were any, do not report them a second time as missing.
	decodedCleanly := len(d.problems) == 0
	c := &checker{
		Document: d, decodedCleanly: decodedCleanly,
		projects:    collectNames(d, "projects", "name", d.Projects, false, func(i int) *string { return &d.Projects[i].Name }),
		skills:      collectNames(d, "skills", "key", d.Skills, true, func(i int) *string { return &d.Skills[i].Key }),
		connectors:  collectNames(d, "connectors", "name", d.Connectors, true, func(i int) *string { return &d.Connectors[i].Name }),
		connections: collectNames(d, "connections", "name", d.Connections, true, func(i int) *string { return &d.Connections[i].Name }),
		agents:      collectNames(d, "agents", "name", d.Agents, true, func(i int) *string { return &d.Agents[i].Name }),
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

// names holds the names of a file's entries of one kind.
type names struct {
	kind string
	all  []string
	// exact is true if the names are case-sensitive.
	exact bool
}

func (n names) same(a, b string) bool { return a == b || !n.exact && org.NameKey(a) == org.NameKey(b) }

// collectNames trims and collects the names of the entries in one list. If unique is set, it reports duplicates.
func collectNames[T any](d *Document, list, field string, entries []T, unique bool, nameOf func(int) *string) names {
	declared := names{kind: strings.TrimSuffix(list, "s"), exact: list != "agents" && list != "connections"}
	for i := range entries {
		name := nameOf(i)
		*name = strings.TrimSpace(*name)
		first := slices.IndexFunc(declared.all, func(other string) bool { return declared.same(other, *name) })
		if first >= 0 && unique && *name != "" {
			d.Add(At(list, i, field), "the %s %q is at line %d already; give each its own %s",
				declared.kind, *name, d.line(At(list, first, field)), field)
		}
		declared.all = append(declared.all, *name)
	}
	return declared
}
