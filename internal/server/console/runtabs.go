package console

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// branchChanges is a run's patch. A file that does not fit on the page has no lines.
type branchChanges struct {
	run.Run
	files          []*patchFile
	added, removed int
	truncated      bool
}

func changesPage(v *visit) screen {
	c := branchChanges{Run: v.run(v.PathValue("id"))}
	patch, room := get(v, route.GetRunPatch.At(c.ID)), maxShownLines
	c.files, c.truncated = parsePatch(patch.Text), patch.Truncated
	if on := v.issueOf(c.Run); len(c.files) == 0 && on.HeadCommit != nil {
		// The run is live, has failed early or has lost its patch, and its issue has changes all the same.
		return v.reviewScreen(on)
	}
	wanted := v.query("file")
	if wanted != "" {
		c.files = slices.DeleteFunc(c.files, func(f *patchFile) bool { return f.path != wanted })
	}
	for _, file := range c.files {
		c.added, c.removed = c.added+file.added, c.removed+file.removed
		if len(file.lines) <= room || wanted != "" {
			room -= len(file.lines)
		} else {
			file.lines = nil
		}
	}
	return v.runScreen(c.Run, "Changes", changesView(v, c))
}

// contextData is a run's pinned context, with the part and the file that the address selects.
type contextData struct {
	manifest.Context
	base, part, skill string
	prompt            string
	files             []skill.File
	next              string
	file              *skill.FileContent
}

const pinnedFilesOnAPage = 200

func contextPage(v *visit) screen {
	r := v.run(v.PathValue("id"))
	p := contextData{base: v.url("runs/%s/context", r.ID), part: cmp.Or(v.query("part"), "task"), skill: v.query("skill")}
	p.Context = get(v, route.GetRunContext.At(r.ID))
	switch p.part {
	case "task":
		p.prompt = cmp.Or(get(v, route.GetRunPrompt.At(r.ID)).Text, "The task's prompt is written when the run starts.")
	case "prompt":
		p.prompt = p.Prompt.Text
	case "connections":
		p.prompt = cmp.Or(p.ConnectionInstructions, &manifest.Text{}).Text
	default:
		part := run.Part{Part: p.part, Skill: p.skill}
		p.files, p.next = paged(v, route.ListPinnedFiles.Where(route.PinnedFilesQuery{Part: part}).At(r.ID), pinnedFilesOnAPage)
		if path := cmp.Or(v.query("path"), map[string]string{"instructions": p.Instructions.EntryPath, "skill": "SKILL.md"}[p.part]); path != "" {
			p.file = new(get(v, route.GetPinnedFile.Where(route.PinnedFileQuery{Part: part, Path: path}).At(r.ID)))
			if p.part == "tools" {
				p.file.Content = indented(p.file.Content)
			}
		}
	}
	return v.runScreen(r, "Context", contextView(v, p))
}

func receiptsPage(v *visit) screen {
	r := v.run(v.PathValue("id"))
	receipts, next := paged(v, route.ListReceipts.At(r.ID), control.DefaultPageSize)
	return v.runScreen(r, "Receipts", receiptsView(v, receipts, next))
}

// compareData is a run, the runs that it can be compared with, and the chosen comparison.
type compareData struct {
	run.Run
	others     []option
	comparison *run.Comparison
	replays    []run.Replay
}

func comparePage(v *visit) screen {
	c := compareData{Run: v.run(v.PathValue("id"))}
	for _, other := range list(v, v.runsWhere(run.Filter{AgentID: c.AgentID}), control.DefaultPageSize) {
		if other.ID != c.ID && other.StartedAt != nil {
			c.others = append(c.others, option{other.ID, other.IssueIdentifier + ", " + words(other.Outcome()) + " " + relative(other.CreatedAt)})
		}
	}
	if with := cmp.Or(v.query("with"), v.query("other")); with != "" {
		c.comparison = new(get(v, route.CompareRuns.At(v.run(with).ID, c.ID)))
	}
	c.replays = list(v, route.ListReplays.At(c.ID), control.DefaultPageSize)
	slices.Reverse(c.replays)
	return v.runScreen(c.Run, "Compare and replay", compareView(v, c))
}

var camelHump = regexp.MustCompile(`[A-Z]`)

// measuresOf returns the rows of the table that compares two runs: a measure's name and both values.
func measuresOf(c run.Comparison) (rows [][3]string) {
	add := func(name string, of func(run.Summary) string) {
		if from, to := of(c.From), of(c.To); from+to != "" {
			rows = append(rows, [3]string{name, from, to})
		}
	}
	add("Status", func(s run.Summary) string { return words(s.Outcome()) })
	add("Verdict", func(s run.Summary) string { return words(s.Verdict) })
	add("Took", func(s run.Summary) string { return took(s.Run) })
	add("Tokens", func(s run.Summary) string { return tokensOf(s.Usage) })
	add("Cost", func(s run.Summary) string { return runCost(s.Run) })
	add("Commands", func(s run.Summary) string { return count(s.Commands) })
	add("Tool calls", toolCallsOf)
	add("Context", func(s run.Summary) string { return short(ptr.Value(s.ContextDigest)) })
	for _, setting := range c.Settings {
		rows = append(rows, [3]string{capital(strings.ToLower(camelHump.ReplaceAllString(setting.Name, " $0"))), setting.From, setting.To})
	}
	return rows
}

func toolCallsOf(s run.Summary) string {
	calls, _ := s.Calls("")
	return count(calls)
}

func variationOf(r run.Replay) string {
	switch {
	case r.Model != "":
		return "With the model " + r.Model
	case r.Skill != nil:
		return "With another version of " + r.Skill.Key
	case r.NoAPITools:
		return "Without the API tools"
	default:
		return "Unchanged"
	}
}
