package console

import (
	"cmp"
	"maps"

	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control/diff"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

const revisionsOnAPage = 20

// instructionsData is an agent's current instructions, with their history.
type instructionsData struct {
	org.Instructions
	agent org.Agent
	// file is the path of the file that is shown. It may not exist yet.
	file      string
	revisions []org.Revision
	next      string
	// earlier is the old revision that the page's URL selects, if any. changes is the diff that restoring it would apply.
	earlier *org.Instructions
	changes []diff.Change
}

func agentInstructions(v *visit, agent org.Agent) templ.Component {
	b := instructionsData{agent: agent}
	b.Instructions = get(v, route.GetInstructions.At(b.agent.ID))
	b.file = cmp.Or(v.query("file"), b.EntryPath)
	b.revisions, b.next = paged(v, route.ListInstructionRevisions.At(b.agent.ID), revisionsOnAPage)
	if number := v.query("revision"); number != "" {
		b.earlier = new(get(v, route.GetInstructionRevision.At(b.agent.ID, number)))
		b.changes = differences(b.Files, b.earlier.Files)
	}
	return instructionsView(v, b)
}

func (b instructionsData) page(v *visit, format string, values ...any) string {
	return v.url("agents/%s/instructions", b.agent.ID) + escaped(format, values...)
}

// others returns, as JSON, all instruction files except the one that is shown. Saving the form sends them back unchanged.
// JSON keeps the browser from changing their line endings.
func (b instructionsData) others() string {
	files := maps.Clone(b.Files)
	delete(files, b.file)
	return jsonx.Encode(files)
}

func differences(before, after map[string]string) (found []diff.Change) {
	paths := map[string]string{}
	maps.Copy(paths, before)
	maps.Copy(paths, after)
	for _, path := range sortedKeys(paths) {
		_, was := before[path]
		_, is := after[path]
		changed := diff.Texts(path, before[path], after[path])
		if was != is {
			if len(changed) == 0 {
				changed = []diff.Change{{Path: path}}
			}
			changed[0].Status = either(is, diff.Added, diff.Removed)
		}
		found = append(found, changed...)
	}
	return found
}

func (v *visit) authorOf(r org.Revision) string {
	if r.RunID != nil {
		return v.agentName(r.AgentID)
	}
	return v.who(nil, r.AuthorUserID)
}

// editable reports whether the page offers an editor. It does not if the instructions have binary files, which saving would
// drop, or if they follow a folder on the server, which saving would disconnect.
func (b instructionsData) editable(v *visit) bool {
	return b.Source == nil && len(b.BinaryFiles) == 0 && v.may(route.PutInstructions.At(b.agent.ID).Target)
}
