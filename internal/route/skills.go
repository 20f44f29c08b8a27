package route

import "github.com/belay/belay/internal/control/skill"

// Skills, their versions, and the agents that have them. ImportSkills also takes a multipart form.
var (
	ListSkills   = List[skill.Skill](company + "/skills")
	ImportSkills = Post[skill.ImportRequest, skill.Imported](company + "/skills/import")
	GetSkill     = Get[skill.Skill]("/api/skills/{id}")
	EditSkill    = Patch[skill.Patch, skill.Skill]("/api/skills/{id}")
	DeleteSkill  = Delete[skill.Skill]("/api/skills/{id}")
	UpdateSkill  = Post[None, skill.Updated]("/api/skills/{id}/update")
	UpdateSkills = Post[skill.UpdateRequest, skill.Updates](company + "/skills/update")

	ListSkillVersions = List[skill.Version]("/api/skills/{id}/versions")
	GetSkillVersion   = Get[skill.Version]("/api/skills/{id}/versions/{versionId}")
	ListSkillFiles    = ListBy[SkillFilesQuery, skill.File]("/api/skills/{id}/versions/{versionId}/files")
	DiffSkill         = GetBy[skill.DiffRequest, skill.Diff]("/api/skills/{id}/diff")

	GetAgentSkills = Get[[]skill.Assignment]("/api/agents/{id}/skills")
	PutAgentSkills = Put[[]skill.Assignment, []skill.Assignment]("/api/agents/{id}/skills")
)

// ReadSkillFile is the same operation as ListSkillFiles, which answers with one file when its query has a Path.
var ReadSkillFile = GetBy[SkillFilesQuery, skill.FileContent](ListSkillFiles.Pattern)

// SkillFilesQuery selects the files of a skill's version.
type SkillFilesQuery struct {
	Path     string `query:"path" maxLength:"1100" doc:"The file to read"`
	Original bool   `query:"original" doc:"The files as they were imported, not as an agent sees them"`
	Limit    int    `query:"limit" minimum:"1" maximum:"500" doc:"How many to list; by default all"`
	Cursor   string `query:"cursor" maxLength:"200" doc:"X-Next-Cursor of the page before"`
}
