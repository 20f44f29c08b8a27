package console

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/route"
)

const (
	skillFilesOnAPage = 100
	skillEntry        = "SKILL.md"
	// repositoryFolder holds the whole source of a repository skill, whose own SKILL.md only points there.
	repositoryFolder = ".repository"
)

func skillListPage(v *visit) screen {
	skills, next := paged(v, route.ListSkills.At(v.company.ID), control.DefaultPageSize)
	return screen{title: "Skills", section: "skills", body: skillListView(v, skills, next, v.skillSources())}
}

// skillData is one version of a skill, with either one of its files or its diff from another version.
type skillData struct {
	skill.Skill
	version  skill.Version
	versions []skill.Version
	files    []skill.File
	next     string
	file     *skill.FileContent
	changes  []diff.Change
	// folder is where a repository skill's own files are, with a slash at its end. It is empty while all files are listed.
	folder string
}

func skillPage(v *visit) screen {
	s := skillData{Skill: get(v, route.GetSkill.At(v.PathValue("id")))}
	v.own("skill", s.CompanyID)
	version := cmp.Or(v.query("version"), s.VersionID)
	s.version, s.versions = get(v, route.GetSkillVersion.At(s.ID, version)), list(v, route.ListSkillVersions.At(s.ID), revisionsOnAPage)
	entry := skillEntry
	if s.version.Repository != nil {
		entry = path.Join(repositoryFolder, s.version.Path)
	}
	if s.version.Repository != nil && v.query("all") == "" {
		s.folder = path.Dir(entry) + "/"
		s.files = slices.DeleteFunc(all(v, route.ListSkillFiles.At(s.ID, version)), func(f skill.File) bool {
			return !strings.HasPrefix(f.Path, s.folder)
		})
		s.files = s.files[:min(len(s.files), skillFilesOnAPage)]
	} else {
		s.files, s.next = paged(v, route.ListSkillFiles.At(s.ID, version), skillFilesOnAPage)
	}
	if from := v.query("from"); from != "" {
		s.changes = get(v, route.DiffSkill.Where(skill.DiffRequest{From: from, To: s.version.ID}).At(s.ID)).Changes
	} else {
		file := route.SkillFilesQuery{Path: cmp.Or(v.query("file"), entry)}
		s.file = new(get(v, route.ReadSkillFile.Where(file).At(s.ID, version)))
	}
	return screen{title: s.Key, section: "skills", body: skillView(v, s)}
}

// skillSource is a repository or a folder, with the skills that came from it.
type skillSource struct {
	source, ref string
	ids         []string
}

// skillSources returns the sources from which this person may update skills.
func (v *visit) skillSources() (sources []skillSource) {
	if !v.may(route.UpdateSkills.At(v.company.ID).Target) {
		return nil
	}
	for _, s := range all(v, route.ListSkills.At(v.company.ID)) {
		// Only the operator may read a path on the server, or use its SSH keys.
		if s.Source == "" || !v.actor.Operator && !strings.HasPrefix(s.Source, "http") {
			continue
		}
		at := slices.IndexFunc(sources, func(known skillSource) bool { return known.source == s.Source && known.ref == s.Ref })
		if at < 0 {
			at, sources = len(sources), append(sources, skillSource{source: s.Source, ref: s.Ref})
		}
		sources[at].ids = append(sources[at].ids, s.ID)
	}
	return sources
}

func importing(v *visit) action {
	return send(route.ImportSkills.At(v.company.ID)).reporting("errors", "warnings").then(v.url("skills"))
}

func skillImportPage(v *visit) screen {
	return screen{title: "Import skills", section: "skills", body: skillImportView(v)}
}
