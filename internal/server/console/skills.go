package console

import (
	"cmp"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/route"
)

const (
	skillFilesOnAPage = 100
	skillEntry        = "SKILL.md"
)

func skillListPage(v *visit) screen {
	skills, next := paged(v, route.ListSkills.At(v.company.ID), control.DefaultPageSize)
	return screen{title: "Skills", section: "skills", body: skillListView(v, skills, next)}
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
}

func skillPage(v *visit) screen {
	s := skillData{Skill: get(v, route.GetSkill.At(v.PathValue("id")))}
	v.own("skill", s.CompanyID)
	version := cmp.Or(v.query("version"), s.VersionID)
	s.version, s.versions = get(v, route.GetSkillVersion.At(s.ID, version)), list(v, route.ListSkillVersions.At(s.ID), revisionsOnAPage)
	s.files, s.next = paged(v, route.ListSkillFiles.At(s.ID, version), skillFilesOnAPage)
	if from := v.query("from"); from != "" {
		s.changes = get(v, route.DiffSkill.Where(skill.DiffRequest{From: from, To: s.version.ID}).At(s.ID)).Changes
	} else {
		file := route.SkillFilesQuery{Path: cmp.Or(v.query("file"), skillEntry)}
		s.file = new(get(v, route.ReadSkillFile.Where(file).At(s.ID, version)))
	}
	return screen{title: s.Key, section: "skills", body: skillView(v, s)}
}

func importing(v *visit) action {
	return send(route.ImportSkills.At(v.company.ID)).reporting("errors", "warnings").then(v.url("skills"))
}

func skillImportPage(v *visit) screen {
	return screen{title: "Import skills", section: "skills", body: skillImportView(v)}
}
