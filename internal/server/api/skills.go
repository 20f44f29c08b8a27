package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/source"
)

func (a *API) registerSkills() {
	paged(a, operation{id: "GET " + company + "/skills", policy: control.PolicyRead, summary: "List skills"}, a.Skills.List)
	register(a, operation{
		id: "POST " + company + "/skills/import", policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Import skills",
		description: "From a git URL, a path on the server, or an uploaded zip or tar.gz. It fails only if no skill is good.",
		upload:      &uploadSpec{maxBytes: source.MaxPackedBytes, optional: true},
	}, a.importSkills)
	plain(a, operation{id: "GET /api/skills/{id}", policy: control.PolicyRead, summary: "Get a skill"}, a.Skills.Get)
	withBody(a, operation{id: "PATCH /api/skills/{id}", policy: control.PolicyAdmin, summary: "Change a skill's key or source"}, a.Skills.Edit)
	plain(a, operation{id: "DELETE /api/skills/{id}", policy: control.PolicyAdmin, summary: "Delete a skill"}, a.Skills.Delete)
	plain(a, operation{
		id: "POST /api/skills/{id}/update", policy: control.PolicyAdmin, summary: "Update a skill from its source", description: "The answer shows what changed.",
	}, a.Skills.Update)
	withBody(a, operation{
		id: "POST " + company + "/skills/update", policy: control.PolicyAdmin, summary: "Update several skills from their sources", description: "Each source is read once.",
	}, a.Skills.UpdateMany)

	paged(a, operation{id: "GET /api/skills/{id}/versions", policy: control.PolicyRead, summary: "List a skill's versions", description: "Newest first."}, a.Skills.Versions)
	register(a, operation{id: "GET /api/skills/{id}/versions/{versionId}", policy: control.PolicyRead, summary: "Get a skill's version", description: "By its id or its number."},
		func(ctx context.Context, r request, _ *struct{}) (*body[skill.Version], error) {
			return reply(a.Skills.GetVersion(ctx, r.actor, r.id(), r.params[1]))
		})
	register(a, operation{
		id: "GET /api/skills/{id}/versions/{versionId}/files", policy: control.PolicyRead, summary: "List or read the files of a skill's version",
		description: "With path, that one file and its content.",
	}, a.skillFiles)
	register(a, operation{id: "GET /api/skills/{id}/diff", policy: control.PolicyRead, summary: "Compare two versions of a skill"},
		func(ctx context.Context, r request, in *skill.DiffRequest) (*body[skill.Diff], error) {
			return reply(a.Skills.Diff(ctx, r.actor, r.id(), *in))
		})

	plain(a, operation{id: "GET /api/agents/{id}/skills", policy: control.PolicyRead, summary: "List an agent's skills"}, a.Skills.Assigned)
	withBody(a, operation{id: "PUT /api/agents/{id}/skills", policy: control.PolicyAdmin, summary: "Assign skills to an agent"}, a.Skills.Assign)
}

func (a *API) importSkills(ctx context.Context, r request, in *body[skill.ImportRequest]) (*body[skill.Imported], error) {
	var archive *skill.Archive
	if r.upload != nil {
		archive = &skill.Archive{Name: r.upload.Name, Size: r.upload.Size, Content: r.upload.content()}
	}
	return reply(a.Skills.Import(ctx, r.actor, r.id(), in.Body, archive))
}

type skillFilesQuery struct {
	Path     string `query:"path" maxLength:"1100" doc:"The file to read"`
	Original bool   `query:"original" doc:"The files as they were imported, not as an agent sees them"`
	Limit    int    `query:"limit" minimum:"1" maximum:"500" doc:"How many to list; by default all"`
	Cursor   string `query:"cursor" maxLength:"200" doc:"X-Next-Cursor of the page before"`
}

type skillFilesAnswer struct {
	Next string `header:"X-Next-Cursor" doc:"The cursor of the next page, if there is one"`
	Body inventoryOrFile
}

// inventoryOrFile is the list, unless there is a file.
type inventoryOrFile struct {
	inventory []skill.File
	file      *skill.FileContent
}

func (b inventoryOrFile) MarshalJSON() ([]byte, error) {
	if b.file != nil {
		return control.Marshal(b.file)
	}
	return control.Marshal(b.inventory)
}

func (inventoryOrFile) Schema(registry huma.Registry) *huma.Schema {
	inline := func(t reflect.Type) *huma.Schema { return control.Inline(registry, registry.Schema(t, true, "")) }
	return &huma.Schema{OneOf: []*huma.Schema{inline(reflect.TypeFor[[]skill.File]()), inline(reflect.TypeFor[skill.FileContent]())}}
}

func (a *API) skillFiles(ctx context.Context, r request, in *skillFilesQuery) (*skillFilesAnswer, error) {
	view := skill.View{SkillID: r.id(), Version: r.params[1], Original: in.Original}
	if in.Path != "" {
		file, err := a.Skills.ReadFile(ctx, r.actor, view, in.Path)
		return &skillFilesAnswer{Body: inventoryOrFile{file: &file}}, err
	}
	listed, err := a.Skills.Files(ctx, r.actor, view, control.PageRequest{Limit: in.Limit, Cursor: in.Cursor})
	return &skillFilesAnswer{Next: listed.Next, Body: inventoryOrFile{inventory: listed.Items}}, err
}
