package console

import (
	"cmp"

	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/control/skill"
)

const (
	skillFilesOnAPage = 100
	skillEntry        = "SKILL.md"
)

func skillListPage(v *visit) screen {
	skills, next := paged[skill.Skill](v, v.api("skills"))
	return screen{title: "Skills", section: "skills", body: skillListView(v, skills, next)}
}

// openSkill is one version of a skill, with one of its files or with what it changed.
type openSkill struct {
	skill.Skill
	version  skill.Version
	versions []skill.Version
	files    []skill.File
	next     string
	file     *skill.FileContent
	changes  []diff.Change
}

func skillPage(v *visit) screen {
	s := openSkill{Skill: get[skill.Skill](v, route("/api/skills/%s", v.PathValue("id")))}
	v.own("skill", s.CompanyID)
	version := s.route("/versions/%s", cmp.Or(v.query("version"), s.VersionID))
	s.version, s.versions = get[skill.Version](v, version), list[skill.Version](v, s.route("/versions?limit=%d", revisionsOnAPage))
	s.files, s.next = paged[skill.File](v, version+route("/files?limit=%d", skillFilesOnAPage))
	if from := v.query("from"); from != "" {
		s.changes = get[skill.Diff](v, s.route("/diff?from=%s&to=%s", from, s.version.ID)).Changes
	} else {
		s.file = new(get[skill.FileContent](v, version+route("/files?path=%s", cmp.Or(v.query("file"), skillEntry))))
	}
	return screen{title: s.Key, section: "skills", body: skillView(v, s)}
}

func (s openSkill) route(format string, values ...any) string {
	return "/api/skills/" + s.ID + route(format, values...)
}

func importing(v *visit) action {
	return post(v.api("skills/import")).reporting("errors", "warnings").then(v.url("skills"))
}

func skillImportPage(v *visit) screen {
	return screen{title: "Import skills", section: "skills", body: skillImportView(v)}
}
