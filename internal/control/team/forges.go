package team

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// forgeEntry has every field set.
func forgeEntry(row db.Forge, agent string) teamfile.Forge {
	return teamfile.Forge{Name: row.Name, Agent: agent, ForgeFields: pull.ForgeFields{
		ForgeHost:        pull.ForgeHost{Kind: new(forge.Kind(row.Kind)), URL: &row.URL},
		CredentialPolicy: &row.CredentialPolicy, Label: &row.Label, Mention: &row.Mention,
	}}
}

func forgeDefaults() teamfile.Forge {
	return forgeEntry(db.Forge{CredentialPolicy: connection.Shared, Label: pull.DefaultLabel}, "")
}

func (s *Service) loadForges(ctx context.Context, _ control.Actor, companyID string, l *live) error {
	rows, err := s.Store.ListForges(ctx, companyID, "", control.Highest)
	for _, row := range rows {
		l.forges = append(l.forges, existing[teamfile.Forge]{row.ID, forgeEntry(row, l.nameOf(row.AgentID))})
	}
	return err
}

func (p *plan) planForges(context.Context) error {
	keyOf := func(f teamfile.Forge) string { return strings.ToLower(f.Name) }
	haves, left := matchByKey(mapSlice(p.doc.Forges, keyOf), p.live.forges, func(h existing[teamfile.Forge]) string { return keyOf(h.entry) })
	reportUnnamed(p, "forge", left, func(h existing[teamfile.Forge]) string { return h.entry.Name })
	for i, have := range haves {
		written, at, what := p.doc.Forges[i], teamfile.At("forges", i), "forge "+p.doc.Forges[i].Name
		row, err := pull.NewForge(p.company.ID, pull.ForgeDraft{Name: written.Name, ForgeFields: written.ForgeFields})
		if err != nil {
			return p.doc.Locate(at, what, err)
		}
		patch, found := diffFields(withDefaults(have.entry, forgeDefaults()), forgeEntry(row, written.Agent))
		if !p.addChange(have.id == "", "forge", row.Name, found) {
			continue
		}
		if have.id == "" || found.has("url") || found.has("kind") {
			p.warn("%s has no credential, since the file holds none; give one with `belay forge login`", what)
		}
		change := pull.ForgePatch{Name: ptr.NonZero(patch.Name), ForgeFields: patch.ForgeFields}
		if found.has("agent") {
			change.AgentID = p.idOf("agent", written.Agent)
		}
		p.addStep(at, what, func(ctx context.Context, tx *store.Tx) error {
			if have.id == "" {
				row.AgentID = change.AgentID.Value
				return pull.AddForge(ctx, tx, p.actor, &row)
			}
			stored, err := tx.GetForge(ctx, have.id)
			if err == nil {
				_, err = pull.ChangeForge(ctx, tx, p.actor, stored, change)
			}
			return err
		})
	}
	return nil
}

func (e *export) exportForges(context.Context) error {
	for _, f := range e.live.forges {
		entry := withoutDefaults(f.entry, forgeDefaults())
		entry.Agent = e.exportedAgentName(entry.Agent, "forge "+entry.Name)
		e.team.Forges = append(e.team.Forges, entry)
	}
	return nil
}
