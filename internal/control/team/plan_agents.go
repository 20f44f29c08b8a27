package team

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/textfile"
)

func (p *plan) planAgents(ctx context.Context) error {
	keys := mapSlice(p.doc.Agents, func(e teamfile.Agent) string { return org.NameKey(e.Name) })
	haves, left := matchByKey(keys, p.live.agents, func(a liveAgent) string { return org.NameKey(a.entry.Name) })
	reportUnnamed(p, "agent", slices.DeleteFunc(left, func(a liveAgent) bool { return !a.employed() }), func(a liveAgent) string {
		return a.entry.Name
	})
	for i, want := range p.doc.Agents {
		p.ids[reference{"agent", want.Name}] = cmp.Or(haves[i].id, store.NewID())
	}
	// Plan each manager before the agents that report to it, so that the manager exists when they are saved, and the
	// reporting chain never has a temporary cycle.
	planned := map[int]bool{-1: true}
	var visit func(i int) error
	visit = func(i int) error {
		if planned[i] {
			return nil
		}
		planned[i] = true
		want, at := p.doc.Agents[i], teamfile.At("agents", i)
		if err := visit(slices.Index(keys, org.NameKey(ptr.Value(want.ReportsTo.Value)))); err != nil {
			return err
		}
		return p.planAgent(ctx, at, want, haves[i])
	}
	for i := range haves {
		if err := visit(i); err != nil {
			return err
		}
	}
	return nil
}

// employed is false for an agent that is terminated, or whose hire waits for approval.
func (a liveAgent) employed() bool {
	return a.status != enum.AgentTerminated && a.status != enum.AgentPendingApproval
}

func (p *plan) planAgent(ctx context.Context, at teamfile.Place, want teamfile.Agent, have liveAgent) error {
	id, what := p.ids[reference{"agent", want.Name}], "agent "+want.Name
	if !have.employed() {
		return p.doc.Locate(at, what, fault.New(fault.Conflict, "name is that of an agent whose status is %s; rename one of them", have.status))
	}
	if want.Sandbox != nil {
		want.Sandbox = new(want.Sandbox.WithDefaults())
	}
	patch, found := diffFields(withDefaults(have.entry, agentDefaults(nil)),
		withDefaults(want, agentDefaults(want.Command)), "instructions", "skills", "grants")
	if found.has("reportsTo") {
		patch.ReportsTo = p.idOf("agent", ptr.Value(want.ReportsTo.Value))
	}
	if patch.Sandbox != nil {
		sandbox := *patch.Sandbox
		sandbox.Projects = mapSlice(sandbox.Projects, func(name string) string { return p.ids[reference{"project", name}] })
		patch.Sandbox = &sandbox
	}
	otherChanges := len(found)
	if patch.Fallback != nil {
		p.planFallback(at.At("fallback"), what, id, *patch.Fallback)
		patch.Fallback = nil
		otherChanges--
	}
	if have.id == "" {
		patch.Provider = want.Provider
		p.addStep(at, what, func(ctx context.Context, tx *store.Tx) error {
			_, err := org.AddAgent(ctx, tx, p.actor, p.company.ID, id, patch.AgentDraft)
			return err
		})
	} else if otherChanges > 0 {
		p.addStep(at, what, p.onAgent(id, func(ctx context.Context, tx *store.Tx, agent org.Agent) error {
			_, err := org.ChangeAgent(ctx, tx, p.actor, agent, org.AgentPatch{Name: ptr.NonZero(patch.Name), AgentFields: patch.AgentFields})
			return err
		}))
	}
	if err := p.planInstructions(ctx, at, want, have, &found); err != nil {
		return p.doc.Locate(at.At("instructions"), what, err)
	}
	if found.compare("skills", p.currentSkills(have), p.wantedSkills(want)) {
		p.addStep(at.At("skills"), what, func(ctx context.Context, tx *store.Tx) error { return p.assign(ctx, tx, id, want.Skills) })
	}
	// Changing a connection's tool prefix rewrites the stored grants. So set the file's grants after the connections' steps,
	// even if they are unchanged now.
	if found.compare("grants", grantsInWords(have.entry.Grants), grantsInWords(want.Grants)) || len(want.Grants) > 0 {
		p.lastSteps = append(p.lastSteps,
			p.withLocation(at.At("grants"), what, p.onAgent(id, func(ctx context.Context, tx *store.Tx, agent org.Agent) error {
				now, err := connection.GrantsOf(ctx, tx.Queries, id)
				if err == nil && !slices.Equal(now, want.Grants) {
					_, err = connection.ReplaceGrants(ctx, tx, p.actor, agent, want.Grants)
				}
				return err
			})))
	}
	p.addChange(have.id == "", "agent", want.Name, found)
	return nil
}

// planFallback sets an agent's fallback once every agent exists, since agents may list each other.
func (p *plan) planFallback(at teamfile.Place, what, id string, byName []org.Fallback) {
	var patch org.AgentPatch
	patch.Fallback = new(mapSlice(byName, func(entry org.Fallback) org.Fallback {
		entry.Agent = p.ids[reference{"agent", entry.Agent}]
		return entry
	}))
	p.lastSteps = append(p.lastSteps, p.withLocation(at, what, p.onAgent(id, func(ctx context.Context, tx *store.Tx, agent org.Agent) error {
		_, err := org.ChangeAgent(ctx, tx, p.actor, agent, patch)
		return err
	})))
}

func (p *plan) onAgent(id string, do func(context.Context, *store.Tx, org.Agent) error) step {
	return func(ctx context.Context, tx *store.Tx) error {
		agent, _, err := org.FindAgent(p.actor, id)(ctx, tx.Queries)
		if err != nil {
			return err
		}
		return do(ctx, tx, agent)
	}
}

// instructionsDraft collects the files that an agent's instructions name. It decodes the entry file, and leaves the others
// as they are, since those need not be text.
func (p *plan) instructionsDraft(given *teamfile.Instructions) (org.InstructionsDraft, error) {
	if given == nil {
		return org.InstructionsDraft{Files: map[string]string{org.DefaultEntryPath: ""}}, nil
	}
	draft := org.InstructionsDraft{EntryPath: given.EntryPath, Source: given.Source}
	if given.Source != "" {
		return draft, nil
	}
	files := p.in.Files.Under(given.Folder)
	entry := path.Clean(cmp.Or(given.EntryPath, org.DefaultEntryPath))
	entrySource := path.Join(given.Folder, entry)
	if file, found := p.in.Files.Get(given.File); found {
		draft.EntryPath = cmp.Or(given.EntryPath, path.Base(given.File))
		entry, entrySource, file.Path = draft.EntryPath, given.File, draft.EntryPath
		files = teamfile.Files{file}
	}
	draft.Files = map[string]string{}
	for _, file := range files {
		draft.Files[file.Path] = file.Content()
		if file.Executable {
			draft.Executable = append(draft.Executable, file.Path)
		}
	}
	var err error
	if content, found := draft.Files[entry]; found {
		draft.Files[entry], err = textfile.DecodeKeepingMark(entrySource, []byte(content))
	}
	return draft, err
}

func (p *plan) planInstructions(
	ctx context.Context, at teamfile.Place, want teamfile.Agent, have liveAgent, found *differences,
) (err error) {
	draft, err := p.instructionsDraft(want.Instructions)
	if err != nil {
		return err
	}
	next, err := p.Org.PrepareInstructions(ctx, p.actor, draft)
	if err != nil {
		return err
	}
	if want.Instructions != nil {
		p.resolved.Instructions = append(p.resolved.Instructions, teamfile.Locked{Name: want.Name, Digest: next.Bundle().Digest})
	}
	if have.id == "" {
		if have.instructions, _, err = org.CurrentInstructions(ctx, p.Store.Queries, ""); err != nil {
			return err
		}
	}
	before, was := len(*found), have.instructions
	found.compare("instructions", short(was.Digest), short(next.Bundle().Digest))
	found.compare("entryPath", was.EntryPath, next.EntryPath)
	if len(*found) > before || next.Source != nil {
		found.compare("instructions' source", cmp.Or(ptr.Value(was.Source), "none"), cmp.Or(ptr.Value(next.Source), "none"))
	}
	if len(*found) == before {
		return nil
	}
	if was.RunID != nil {
		p.warn("agent %s: this replaces the agent's own edit of its instructions, which stays in their history as revision %d",
			want.Name, was.RevisionNumber)
	}
	p.addStep(at.At("instructions"), "agent "+want.Name, func(ctx context.Context, tx *store.Tx) error {
		_, err := next.Commit(ctx, tx, p.actor, p.company.ID, p.ids[reference{"agent", want.Name}], org.RevisionBase{})
		return err
	})
	return nil
}

// currentSkills and wantedSkills format an agent's skills for comparison. A pinned version is shown by its content's digest,
// since ids and numbers differ between companies.

func (p *plan) currentSkills(have liveAgent) string {
	return listInWords(mapSlice(have.skills, func(a skill.Assignment) string {
		if a.VersionID == nil {
			return a.Key
		}
		return a.Key + "@" + short(p.live.skill(a.Key).version(*a.VersionID).Content.Digest())
	}))
}

func (p *plan) wantedSkills(want teamfile.Agent) string {
	return listInWords(mapSlice(want.Skills, func(a teamfile.Assignment) string {
		if a.Version == "" {
			return a.Key
		}
		return a.Key + "@" + short(p.versions[a].Digest())
	}))
}

func listInWords(items []string) string {
	return "[" + strings.Join(slices.Sorted(slices.Values(items)), ", ") + "]"
}

func grantsInWords(grants []connection.Grant) string {
	return "[" + strings.Join(mapSlice(grants, func(g connection.Grant) string {
		words := g.Effect + " " + g.Connection
		if g.Tool != "" {
			words += " tool " + strings.TrimSpace(g.Tool)
		}
		if g.Risk != "" {
			words += " risk " + g.Risk
		}
		return words
	}), ", ") + "]"
}

func (p *plan) assign(ctx context.Context, tx *store.Tx, agentID string, wants []teamfile.Assignment) error {
	assignments := make([]skill.Assignment, len(wants))
	for i, want := range wants {
		assignments[i].Key = want.Key
		if want.Version == "" {
			continue
		}
		row, err := tx.GetSkillByKey(ctx, p.company.ID, want.Key)
		if err != nil {
			return err
		}
		history, err := skill.History(ctx, tx.Queries, row.Skill.ID)
		if err != nil {
			return err
		}
		// The steps that store the skill ran earlier, so the history contains this version.
		at := slices.IndexFunc(history, func(k skill.StoredVersion) bool { return k.Content == p.versions[want] })
		assignments[i].VersionID = &history[at].ID
	}
	agent, err := tx.GetAgent(ctx, agentID)
	if err == nil {
		_, err = skill.Reassign(ctx, tx, p.actor, agent, assignments)
	}
	return err
}
