package console

import (
	"encoding/json"

	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/proof"
)

const checkpointsOnAPage = 5

func (v *visit) auditFilters() string {
	return v.filters("action", "entityType", "entityId", "agentId", "runId")
}

func auditPage(v *visit) screen {
	entries, next := paged[audit.Entry](v, v.api("activity?")+v.auditFilters())
	checkpoints := list[proof.Checkpoint](v, v.api("checkpoints?limit=%d", checkpointsOnAPage))
	return screen{title: "Audit", section: "audit", body: auditView(v, entries, next, checkpoints)}
}

// subjectOf is the name that an entry's details give, if any.
func subjectOf(e audit.Entry) string {
	var named audit.Named
	if json.Unmarshal(e.Details, &named) != nil || named.Name == "" {
		return ""
	}
	return " · " + named.Name
}
