package console

import (
	"encoding/json"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/route"
)

const checkpointsOnAPage = 5

func (v *visit) auditFilters() string {
	return v.filters("action", "entityType", "entityId", "agentId", "runId")
}

func auditPage(v *visit) screen {
	filter := audit.Filter{
		Action: v.query("action"), EntityType: v.query("entityType"), EntityID: v.query("entityId"),
		AgentID: v.query("agentId"), RunID: v.query("runId"),
	}
	entries, next := paged(v, route.ListActivity.Where(route.ActivityQuery{Filter: filter}).At(v.company.ID), control.DefaultPageSize)
	checkpoints := list(v, route.ListCheckpoints.At(v.company.ID), checkpointsOnAPage)
	return screen{title: "Audit", section: "audit", body: auditView(v, entries, next, checkpoints)}
}

// subjectOf returns the entity's name from an audit entry's details, after a separator, or "" if the details have no name.
func subjectOf(e audit.Entry) string {
	var named audit.Named
	if json.Unmarshal(e.Details, &named) != nil || named.Name == "" {
		return ""
	}
	return " · " + named.Name
}
