package team

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/source"
)

func slug(name string) string {
	plain := strings.Trim(notInKey.ReplaceAllString(strings.ToLower(name), "-"), "-")
	return cmp.Or(plain[:min(len(plain), 100)], "unnamed")
}

// newFolder returns an unused folder path of the form parent/name. Paths are compared ignoring case, as some file systems
// do. If that path is taken, it returns parent/name-2/name, and so on. The last element is always name, since a skill may
// take its name from its folder.
func (e *export) newFolder(parent, name string) string {
	folder, rest := path.Join(parent, name), ""
	for n := 2; e.taken[strings.ToLower(folder)]; n++ {
		folder, rest = path.Join(parent, fmt.Sprintf("%s-%d", name, n)), name
	}
	e.taken[strings.ToLower(folder)] = true
	return path.Join(folder, rest)
}

// add adds files to the export, under folder. imported is true if an apply will import the folder as a skill or a connector.
// In that case, files that the import would ignore are left out, with a warning.
func (e *export) add(folder string, inputs []bundle.Input, imported bool) error {
	for _, input := range inputs {
		at := path.Join(folder, input.Path)
		if imported && source.IsIgnoredPath(input.Path) {
			e.warn("%s is left out, since such a file may hold secrets; without it the digest differs from the lock's", at)
			continue
		}
		e.size += input.Size
		if e.size > teamfile.MaxBytes {
			return fault.New(fault.TooLarge, "the company's files are over an export's limit of %d MiB, at %s; give large skills a git source",
				teamfile.MaxBytes>>20, folder)
		}
		file, err := teamfile.ReadFile(at, input)
		if err != nil {
			return err
		}
		e.result.Files = append(e.result.Files, file)
	}
	return nil
}

func (e *export) addBundle(ctx context.Context, folder string, ref manifest.Bundle, imported bool) error {
	tree, err := bundle.Load(ctx, e.Content, ref)
	if err != nil {
		return err
	}
	return e.add(folder, mapSlice(tree.Files, func(f bundle.File) bundle.Input {
		return bundle.Input{Path: f.Path, Size: f.Size, Executable: f.Mode == bundle.ModeExecutable, Open: func() (io.ReadCloser, error) {
			return e.Content.Open(ctx, f.SHA256)
		}}
	}), imported)
}

// exportInstructions adds an agent's instructions to the export and returns their entry, or nil if the agent has none.
func (e *export) exportInstructions(ctx context.Context, a liveAgent) (*teamfile.Instructions, error) {
	if from := a.instructions.Source; from != nil {
		// Export the source folder as it is now, not the stored revision, since that is what the next run would get.
		now, err := e.Org.PrepareInstructions(ctx, e.actor, org.InstructionsDraft{EntryPath: a.instructions.EntryPath, Source: *from})
		if err == nil {
			a.files = now.Bundle()
		}
		e.warn("agent %s: its instructions follow %s on the server; the file names a copy of them", a.entry.Name, *from)
	}
	none, _, err := org.CurrentInstructions(ctx, e.Store.Queries, "")
	if err != nil || a.files.Digest == none.Digest {
		return nil, err
	}
	given := &teamfile.Instructions{Folder: e.newFolder("agents", slug(a.entry.Name))}
	if a.instructions.EntryPath != org.DefaultEntryPath {
		given.EntryPath = a.instructions.EntryPath
	}
	e.lock.Instructions = append(e.lock.Instructions, teamfile.Locked{Name: a.entry.Name, Digest: a.files.Digest})
	return given, e.addBundle(ctx, given.Folder, a.files, false)
}

func (e *export) exportSkills(ctx context.Context) (err error) {
	for _, s := range e.live.skills {
		entry, newest := teamfile.Skill{Key: s.Key}, s.version(s.VersionID)
		newest.Origin = s.Origin
		if entry.SkillOrigin, err = e.exportVersion(ctx, s.Key, "", newest); err != nil {
			return err
		}
		for _, kept := range slices.Backward(s.history) {
			pins := func(a skill.Assignment) bool { return ptr.Value(a.VersionID) == kept.ID }
			if !slices.ContainsFunc(e.live.agents, func(a liveAgent) bool { return a.employed() && slices.ContainsFunc(a.skills, pins) }) {
				continue
			}
			version := teamfile.SkillVersion{Name: fmt.Sprint("v", kept.Number)}
			kept.Ref = kept.Commit // so that `belay apply --update` does not move a pinned version
			if version.SkillOrigin, err = e.exportVersion(ctx, s.Key, version.Name, kept); err != nil {
				return err
			}
			e.pins[kept.ID] = version.Name
			entry.Versions = append(entry.Versions, version)
		}
		e.team.Skills = append(e.team.Skills, entry)
	}
	return nil
}

// exportVersion returns the origin to write in belay.yaml for a skill version, and adds the version to the lock. For a
// version that came from a git URL, the origin is that URL. For any other version, the original files are added to the
// export and the origin is their folder.
func (e *export) exportVersion(ctx context.Context, key, name string, v skill.StoredVersion) (from teamfile.SkillOrigin, err error) {
	content, commit := v.Content, ""
	switch {
	case source.IsURL(v.Source) && v.Commit != "":
		e.warnOfCredential("skill "+key, "source", v.Source)
		commit, from = v.Commit, teamfile.SkillOrigin{Source: v.Source, Ref: v.Ref, Path: v.Path, Files: v.Files}
		if content.As == skill.AsPackage && len(v.Files) == 0 {
			from.As = skill.AsPackage
		}
	case content.As == skill.AsPackage:
		from.Folder, err = e.folderOf(ctx, "skills", v.Name, content.Snapshot)
	default:
		// Skills from the same tree share one folder, named after its digest. A skill at the tree's root may take its name
		// from the folder, so then the folder is named after the skill.
		folder := "tree-" + content.Snapshot.Digest[:8]
		if path.Dir(content.Entry) == "." {
			folder = v.Name
		}
		from.Path, from.As = content.Entry, skill.AsRepository
		from.Folder, err = e.folderOf(ctx, "repositories", folder, content.Snapshot)
	}
	e.lock.Skills = append(e.lock.Skills, lockedSkill(key, name, from, commit, content))
	return from, err
}

func (e *export) folderOf(ctx context.Context, parent, name string, snapshot manifest.Bundle) (string, error) {
	tree := path.Join(parent, name, snapshot.Digest)
	if e.folders[tree] != "" {
		return e.folders[tree], nil
	}
	e.folders[tree] = e.newFolder(parent, name)
	return e.folders[tree], e.addBundle(ctx, e.folders[tree], snapshot, true)
}

func (e *export) exportConnectors(ctx context.Context) error {
	for _, c := range e.live.connectors {
		current, err := e.Connectors.Release(ctx, e.actor, c.ID)
		if err != nil {
			return err
		}
		entry := teamfile.Connector{Name: c.Name, Options: c.Options}
		entry.Bin, entry.AllowScripts = current.Bin, c.Scripts
		if release.IsPackage(c.Source) {
			entry.Source, entry.With = c.Source, current.With
		} else {
			entry.Folder = e.newFolder("connectors", c.Name)
			if err := e.addRelease(ctx, entry.Folder, current); err != nil {
				return err
			}
		}
		if len(c.Args) > 0 {
			e.warn("connector %s: the file holds its args as they are; check them for keys before you commit", c.Name)
		}
		if c.RequireSignature {
			e.warn("connector %s: "+
				"another company must first trust the key that signed it, and needs signature in the file if the release carries none", c.Name)
		}
		e.team.Connectors = append(e.team.Connectors, entry)
		e.lock.Connectors = append(e.lock.Connectors, lockedConnector(entry, c.Installed))
		locks, err := e.Connectors.Host.Locks(ctx, current)
		if err != nil {
			return err
		}
		e.lock.AddDependencies(c.Name, locks)
	}
	return nil
}

func (e *export) addRelease(ctx context.Context, folder string, r release.Release) error {
	packed, err := e.Content.Open(ctx, r.Parts[0].Blob)
	if err != nil {
		return err
	}
	defer packed.Close()
	return release.EachFile(packed, func(input bundle.Input) error { return e.add(folder, []bundle.Input{input}, true) })
}
