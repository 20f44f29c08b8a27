package teamfile

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
)

// Lock is the content of belay.lock: the commits, versions and digests that a belay.yaml resolved to. It holds no ids or
// timestamps.
type Lock struct {
	Version      int      `json:"version" enum:"1"`
	Skills       []Locked `json:"skills,omitempty"`
	Connectors   []Locked `json:"connectors,omitempty"`
	Connections  []Locked `json:"connections,omitempty"`
	Instructions []Locked `json:"instructions,omitempty"`
	// Dependencies come last, since they are long.
	Dependencies []LockedDependencies `json:"dependencies,omitempty"`
}

// LockedDependencies are the packages of one part of a connector, with their hashes.
type LockedDependencies struct {
	Connector string `json:"connector"`
	// Of says what the packages were resolved for. They are not used for anything else.
	Of       string `json:"of"`
	Packages string `json:"packages"`
}

// AddDependencies records a connector's locks.
func (l *Lock) AddDependencies(connector string, locks release.Locks) {
	for of, packages := range locks {
		l.Dependencies = append(l.Dependencies, LockedDependencies{connector, of, packages})
	}
}

// DependenciesOf returns a connector's locks.
func (l Lock) DependenciesOf(connector string) release.Locks {
	locks := release.Locks{}
	for _, d := range l.Dependencies {
		if d.Connector == connector {
			locks[d.Of] = d.Packages
		}
	}
	return locks
}

// dependencyDrift names the connectors whose locked dependencies are not the resolved ones. A lock that has none for a connector
// says nothing about them.
func (l Lock) dependencyDrift(now Lock) (found []string) {
	for _, c := range now.Connectors {
		if was := l.DependenciesOf(c.Name); len(was) > 0 && !maps.Equal(was, now.DependenciesOf(c.Name)) {
			found = append(found, fmt.Sprintf("connector %s: its dependencies are not those of the lock", c.Name))
		}
	}
	return found
}

// Locked is the lock's entry for one skill version, connector, connection or agent's instructions.
type Locked struct {
	Name string `json:"name"`
	// Version is a connector's version, or the name that belay.yaml gives to a skill's version.
	Version string `json:"version,omitempty"`
	Source  string `json:"source,omitempty"`
	Ref     string `json:"ref,omitempty"`
	Commit  string `json:"commit,omitempty" pattern:"^[0-9a-f]{40,64}$"`
	// Digest is the digest of a bundle, a release, or a connection's accepted tools. Snapshot is the digest of a skill's
	// original files.
	Digest   string `json:"digest,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
}

// LockName returns the name of the lock file for a team file, such as belay.lock for belay.yaml.
func LockName(file string) string { return strings.TrimSuffix(file, path.Ext(file)) + ".lock" }

// ParseLock reads a belay.lock.
func ParseLock(name string, data []byte) (lock Lock, err error) {
	report := decode(name, data, lockSchema(), &lock)
	if len(report.problems) > 0 {
		report.problems[0].Message += "; restore the lock, or write it again with --update"
	}
	return lock, report.Err()
}

// Text encodes the lock as YAML. Entries are sorted, so that reordering belay.yaml does not change the lock.
func (l Lock) Text() ([]byte, error) {
	for _, list := range []*[]Locked{&l.Skills, &l.Connectors, &l.Connections, &l.Instructions} {
		*list = slices.SortedFunc(slices.Values(*list), func(a, b Locked) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
		})
	}
	l.Dependencies = slices.SortedFunc(slices.Values(l.Dependencies), func(a, b LockedDependencies) int {
		return cmp.Or(cmp.Compare(a.Connector, b.Connector), cmp.Compare(a.Of, b.Of))
	})
	l.Version = Version
	return Encode(l, "Written by belay apply and belay export. Commit it, and do not edit it.")
}

// Find returns the entry with this name, or an empty one.
func Find(list []Locked, name string) Locked {
	if at := slices.IndexFunc(list, func(l Locked) bool { return l.Name == name }); at >= 0 {
		return list[at]
	}
	return Locked{}
}

// Drift describes each difference between this lock and a newly resolved one.
func (l Lock) Drift(now Lock) []string {
	return slices.Concat(
		drift("skill", versioned(l.Skills), versioned(now.Skills)), drift("connector", l.Connectors, now.Connectors),
		drift("tools of the connection", l.Connections, now.Connections), drift("instructions of", l.Instructions, now.Instructions),
		l.dependencyDrift(now),
	)
}

// Skill returns the entry for a skill's named version. An empty version means the skill's newest.
func (l Lock) Skill(key, version string) Locked {
	if at := slices.IndexFunc(l.Skills, func(l Locked) bool { return l.Name == key && l.Version == version }); at >= 0 {
		return l.Skills[at]
	}
	return Locked{}
}

func versioned(skills []Locked) []Locked {
	skills = slices.Clone(skills)
	for i, s := range skills {
		if s.Version != "" {
			skills[i].Name += "@" + s.Version
		}
	}
	return skills
}

func drift(kind string, locked, now []Locked) (found []string) {
	for _, is := range now {
		was := Find(locked, is.Name)
		if was.Name == "" {
			found = append(found, fmt.Sprintf("%s %s: not in the lock", kind, is.Name))
			continue
		}
		for _, field := range [][3]string{
			{"source", was.Source, is.Source},
			{"ref", was.Ref, is.Ref},
			{"commit", was.Commit, is.Commit},
			{"version", was.Version, is.Version},
			{"digest", was.Digest, is.Digest},
			{"snapshot", was.Snapshot, is.Snapshot},
		} {
			if field[1] != field[2] {
				found = append(found, fmt.Sprintf("%s %s: the %s is %s, and the lock has %s",
					kind, is.Name, field[0], cmp.Or(field[2], "none"), cmp.Or(field[1], "none")))
				break
			}
		}
	}
	for _, was := range locked {
		if Find(now, was.Name).Name == "" {
			found = append(found, fmt.Sprintf("%s %s: only in the lock", kind, was.Name))
		}
	}
	return found
}
