package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/source"
)

func (a *API) registerSkills() {
	paged(a, route.ListSkills, operation{policy: control.PolicyRead, summary: "List skills"}, a.Skills.List)
	serveBody(a, route.ImportSkills, operation{
		policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Import skills",
		description: "From a git URL, a path on the server, or an uploaded zip or tar.gz. It fails only if no skill is good.",
		upload:      &uploadSpec{maxBytes: source.MaxPackedBytes, optional: true},
	}, a.importSkills)
	plain(a, route.GetSkill, operation{policy: control.PolicyRead, summary: "Get a skill"}, a.Skills.Get)
	withBody(a, route.EditSkill, operation{policy: control.PolicyAdmin, summary: "Change a skill's key or source"}, a.Skills.Edit)
	plain(a, route.DeleteSkill, operation{policy: control.PolicyAdmin, summary: "Delete a skill"}, a.Skills.Delete)
	plain(a, route.UpdateSkill, operation{
		policy: control.PolicyAdmin, summary: "Update a skill from its source", description: "The answer shows what changed.",
	}, a.Skills.Update)
	withBody(a, route.UpdateSkills, operation{
		policy: control.PolicyAdmin, summary: "Update several skills from their sources", description: "Each source is read once.",
	}, a.Skills.UpdateMany)

	paged(a, route.ListSkillVersions, operation{
		policy: control.PolicyRead, summary: "List a skill's versions", description: "Newest first.",
	}, a.Skills.Versions)
	serve(a, route.GetSkillVersion, operation{
		policy: control.PolicyRead, summary: "Get a skill's version", description: "By its id or its number.",
	}, func(ctx context.Context, r request, _ route.None) (skill.Version, error) {
		return a.Skills.GetVersion(ctx, r.actor, r.id(), r.params[1])
	})
	register(a, route.ListSkillFiles.Operation, operation{
		policy: control.PolicyRead, summary: "List or read the files of a skill's version",
		description: "With path, that one file and its content.",
	}, a.skillFiles)
	serve(a, route.DiffSkill, operation{policy: control.PolicyRead, summary: "Compare two versions of a skill"},
		func(ctx context.Context, r request, in skill.DiffRequest) (skill.Diff, error) {
			return a.Skills.Diff(ctx, r.actor, r.id(), in)
		})

	plain(a, route.GetAgentSkills, operation{policy: control.PolicyRead, summary: "List an agent's skills"}, a.Skills.Assigned)
	withBody(a, route.PutAgentSkills, operation{policy: control.PolicyAdmin, summary: "Assign skills to an agent"}, a.Skills.Assign)
}

func (a *API) importSkills(ctx context.Context, r request, in skill.ImportRequest) (skill.Imported, error) {
	var archive *skill.Archive
	if r.upload != nil {
		archive = &skill.Archive{Name: r.upload.Name, Size: r.upload.Size, Content: r.upload.content()}
	}
	return a.Skills.Import(ctx, r.actor, r.id(), in, archive)
}

type skillFilesAnswer struct {
	Next string `header:"X-Next-Cursor" doc:"The cursor of the next page, if there is one"`
	Body inventoryOrFile
}

// inventoryOrFile encodes as the file if there is one, and otherwise as the list of files.
type inventoryOrFile struct {
	inventory []skill.File
	file      *skill.FileContent
}

func (b inventoryOrFile) MarshalJSON() ([]byte, error) {
	if b.file != nil {
		return jsonx.Marshal(b.file)
	}
	return jsonx.Marshal(b.inventory)
}

func (inventoryOrFile) Schema(registry huma.Registry) *huma.Schema {
	inline := func(t reflect.Type) *huma.Schema { return jsonx.Inline(registry, registry.Schema(t, true, "")) }
	return &huma.Schema{OneOf: []*huma.Schema{inline(reflect.TypeFor[[]skill.File]()), inline(reflect.TypeFor[skill.FileContent]())}}
}

func (a *API) skillFiles(ctx context.Context, r request, in *route.SkillFilesQuery) (*skillFilesAnswer, error) {
	view := skill.View{SkillID: r.id(), Version: r.params[1], Original: in.Original}
	if in.Path != "" {
		file, err := a.Skills.ReadFile(ctx, r.actor, view, in.Path)
		return &skillFilesAnswer{Body: inventoryOrFile{file: &file}}, err
	}
	listed, err := a.Skills.Files(ctx, r.actor, view, control.PageRequest{Limit: in.Limit, Cursor: in.Cursor})
	return &skillFilesAnswer{Next: listed.Next, Body: inventoryOrFile{inventory: listed.Items}}, err
}
