package team

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
)

func lockedSkill(key, version string, from teamfile.SkillOrigin, commit string, content skill.Content) teamfile.Locked {
	return teamfile.Locked{
		Name: key, Version: version, Source: from.Source, Ref: from.Ref, Commit: commit,
		Digest: content.Bundle.Digest, Snapshot: content.Snapshot.Digest,
	}
}

func (p *plan) planSkills(ctx context.Context) error {
	reader := p.Skills.NewReader(p.actor, p.company.ID)
	defer reader.Close()
	keyOf := func(s liveSkill) string { return s.Key }
	haves, left := matchByKey(mapSlice(p.doc.Skills, func(e teamfile.Skill) string { return e.Key }), p.live.skills, keyOf)
	reportUnnamed(p, "skill", left, keyOf)
	p.versions = map[teamfile.Assignment]skill.Content{}
	for i, have := range haves {
		if err := p.planSkill(ctx, reader, teamfile.At("skills", i), p.doc.Skills[i], have); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) planSkill(ctx context.Context, reader *skill.Reader, at teamfile.Place, want teamfile.Skill, have liveSkill) error {
	var found differences
	var toCommit []skill.Prepared
	kept := mapSlice(have.history, func(k skill.StoredVersion) skill.Content { return k.Content })
	for i, version := range want.Versions {
		read, err := p.readSkill(ctx, reader, at.At("versions", i), want.Key, version.Name, version.SkillOrigin)
		if err != nil {
			return err
		}
		if !slices.Contains(kept, read.Content) {
			found.compare("version "+version.Name, "none", short(read.Digest()))
			kept, toCommit = append(kept, read.Content), append(toCommit, read)
		}
	}
	newest, err := p.readSkill(ctx, reader, at, want.Key, "", want.SkillOrigin)
	if err != nil {
		return err
	}
	// Compare origins only if the file gives a source. A skill in a folder is unchanged if its content is, wherever it was
	// imported from.
	if want.Source != "" {
		_, moved := diffFields(have.Origin, newest.Origin, "upload")
		found = append(found, moved...)
	}
	found.compare("content", short(have.version(have.VersionID).Content.Digest()), short(newest.Digest()))
	if !p.addChange(have.ID == "", "skill", want.Key, found) {
		return nil
	}
	for _, version := range append(toCommit, newest) {
		for _, warning := range version.Warnings {
			p.warn("skill %s: %s", want.Key, stringx.Storable(warning))
		}
		p.addStep(at, "skill "+want.Key, func(ctx context.Context, tx *store.Tx) error {
			_, err := version.Commit(ctx, tx, p.actor, p.company.ID)
			return err
		})
	}
	return nil
}

func (p *plan) readSkill(
	ctx context.Context, reader *skill.Reader, at teamfile.Place, key, version string, want teamfile.SkillOrigin,
) (skill.Prepared, error) {
	from := skill.Origin{Source: want.Source, Upload: want.Folder, Ref: want.Ref, Path: want.Path, As: want.As, Files: want.Files}
	// Use the commit of any lock entry with the same source and ref, preferring this skill's own. A skill that is added from
	// a repository then gets the same commit as the others from it.
	for _, locked := range append([]teamfile.Locked{p.lock.Skill(key, version)}, p.lock.Skills...) {
		if from.Commit == "" && locked.Source == want.Source && locked.Ref == want.Ref && want.Source != "" {
			from.Commit = locked.Commit
		}
	}
	read, err := reader.Read(ctx, key, from, p.in.Files.Under(want.Folder).Inputs())
	if err != nil {
		return read, p.doc.Locate(at, "skill "+key, err)
	}
	p.versions[teamfile.Assignment{Key: key, Version: version}] = read.Content
	p.resolved.Skills = append(p.resolved.Skills, lockedSkill(key, version, want, read.Origin.Commit, read.Content))
	return read, nil
}
