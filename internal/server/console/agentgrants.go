package console

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

// offeredSkill is a skill that can be assigned to an agent, with the options of its select control. Each option's value is a
// skill assignment as JSON.
type offeredSkill struct {
	skill.Skill
	options []option
	chosen  string
	// problem says why the agent's runs fail on this assignment, if they do. A deleted skill has only a Key.
	problem string
}

func agentSkills(v *visit, agent org.Agent) templ.Component {
	assigned := get(v, route.GetAgentSkills.At(agent.ID))
	var offered []offeredSkill
	for _, s := range all(v, route.ListSkills.At(v.company.ID)) {
		pinnedAt := func(number int64) option {
			text := strconv.FormatInt(number, 10)
			return option{jsonx.Encode(skill.Assignment{Key: s.Key, VersionID: &text}), "Pinned to version " + text}
		}
		newest := option{jsonx.Encode(skill.Assignment{Key: s.Key}), "Always the newest"}
		o := offeredSkill{Skill: s, options: orNone("Not assigned", []option{newest})}
		for number := s.VersionNumber; number > max(0, s.VersionNumber-pinnableVersions); number-- {
			o.options = append(o.options, pinnedAt(number))
		}
		if at := slices.IndexFunc(assigned, func(a skill.Assignment) bool { return a.Key == s.Key }); at >= 0 {
			chosen := newest
			if id := assigned[at].VersionID; id != nil {
				if version, err := try(v, route.GetSkillVersion.At(s.ID, *id)); fault.Is(err, fault.NotFound) {
					chosen, o.problem = option{jsonx.Encode(assigned[at]), "A deleted version"}, "Its pinned version was deleted"
				} else {
					v.fail(err)
					chosen = pinnedAt(version.Number)
				}
			}
			o.chosen = chosen.value
			if !slices.Contains(o.options, chosen) {
				o.options = append(o.options, chosen)
			}
		}
		offered = append(offered, o)
	}
	for _, a := range assigned {
		if !slices.ContainsFunc(offered, func(o offeredSkill) bool { return o.Key == a.Key }) {
			kept := option{jsonx.Encode(a), "Assigned, but missing"}
			offered = slices.Insert(offered, 0, offeredSkill{
				Skill: skill.Skill{Key: a.Key}, options: orNone("Not assigned", []option{kept}), chosen: kept.value, problem: "This skill was deleted",
			})
		}
	}
	return agentSkillsView(v, agent, offered)
}

func agentTools(v *visit, agent org.Agent) templ.Component {
	var offered []option
	connections := all(v, route.ListConnections.At(v.company.ID))
	for _, effect := range []string{connection.Include, connection.Exclude} {
		for _, c := range connections {
			grant := connection.Grant{Effect: effect, Connection: c.Name}
			offered = append(offered, option{jsonx.Encode(grant), grantTitle(grant)})
		}
	}
	return agentToolsView(v, agent, get(v, route.GetGrants.At(agent.ID)), offered, get(v, route.GetEffectiveTools.At(agent.ID)))
}

func grantTitle(g connection.Grant) string {
	if g.Effect == connection.Exclude {
		return "Deny " + g.Connection
	}
	return "Allow " + g.Connection
}

func grantScope(g connection.Grant) string {
	scope := "All " + cmp.Or(g.Risk, "its") + " tools"
	if g.Tool != "" {
		scope += " named " + g.Tool
	}
	return scope
}

func accessInWords(access connection.Access) (label, tone string) {
	switch access {
	case connection.AccessAllowed:
		return "Allowed", "good"
	case connection.AccessConditional:
		return "Depends on its arguments", "wait"
	case connection.AccessApproval:
		return "Needs approval", "wait"
	case connection.AccessQuarantined:
		return "Quarantined", "wait"
	case connection.AccessDenied:
	}
	return "Denied", "bad"
}
