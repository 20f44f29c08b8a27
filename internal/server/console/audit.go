package console

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

const checkpointsOnAPage = 5

func (v *visit) auditFilters() string {
	return v.filters("action", "entityType", "entityId", "userId", "agentId", "runId")
}

func auditPage(v *visit) screen {
	filter := audit.Filter{
		Action: v.query("action"), EntityType: v.query("entityType"), EntityID: v.query("entityId"),
		UserID: v.query("userId"), AgentID: v.query("agentId"), RunID: v.query("runId"),
	}
	entries, next := paged(v, route.ListActivity.Where(route.ActivityQuery{Filter: filter}).At(v.company.ID), control.DefaultPageSize)
	checkpoints := list(v, route.ListCheckpoints.At(v.company.ID), checkpointsOnAPage)
	return screen{title: "Audit", section: "audit", body: auditView(v, entries, next, checkpoints)}
}

// auditPeople returns the people to filter by: the present ones, and the former ones who are among the entries or in the filter.
func (v *visit) auditPeople(entries []audit.Entry) []option {
	people := append([]option{{control.OperatorUserID, "Operator"}}, v.userOptions()...)
	for _, e := range entries {
		people = orMissing(e.ActorName, ptr.Value(e.UserID), people)
	}
	if id := v.query("userId"); id != "" {
		people = orMissing(v.who(nil, &id), id, people)
	}
	return people
}

// deedOf says what an entry's actor did, up to the entity's name. An action's last word is its verb, as in issue.comment_added.
func deedOf(e audit.Entry) string {
	_, deed, _ := strings.Cut(e.Action, ".")
	parts, kind := strings.Split(deed, "_"), "the "+strings.ReplaceAll(e.EntityType, "_", " ")
	verb, object := parts[len(parts)-1], strings.Join(parts[:len(parts)-1], " ")
	if e.EntityType == "run" {
		kind = "a run on"
	}
	switch {
	case e.EntityType == "run" && slices.Contains([]string{"succeeded", "failed", "timed_out", "interrupted", "cancelled"}, deed):
		return "recorded the end (" + strings.Join(parts, " ") + ") of " + kind
	case deed == "warned":
		return "warned about " + kind
	case deed == "opted_in":
		return "opted in to " + kind
	case deed == "opted_out":
		return "opted out of " + kind
	case deed == "attempts_started":
		return "started several attempts at " + kind
	case deed == "attempt_picked":
		return "picked an attempt at " + kind
	case object == "evaluation":
		return verb + " the evaluation"
	case object == "":
		return verb + " " + kind
	case !strings.HasSuffix(verb, "ed"):
		return strings.Join(parts, " ") + ": " + kind
	case strings.HasSuffix(object, "s"):
		return verb + " the " + object + " of " + kind
	}
	return verb + " " + either(strings.ContainsAny(object[:1], "aeiou"), "an ", "a ") + object + " on " + kind
}

// changeOf returns the fields that an entry's update set, or the status that it led to, in brackets. It is empty for other entries.
func changeOf(e audit.Entry) string {
	var details struct {
		audit.Changed
		audit.Moved
		audit.Named
	}
	_ = json.Unmarshal(e.Details, &details) // details of another shape say neither
	switch {
	case e.Action == "issue.attempt_picked":
		return "(" + details.Name + ")"
	case details.To != "":
		return "(" + words(details.From) + " → " + words(details.To) + ")"
	case len(details.Fields) > 0 && !strings.HasSuffix(e.Action, "created"):
		fields := strings.NewReplacer("Ids", "s", "Id", "").Replace(strings.Join(details.Fields, ", "))
		return "(" + strings.ToLower(camelHump.ReplaceAllString(fields, " $0")) + ")"
	}
	return ""
}
