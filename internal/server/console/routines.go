package console

import "github.com/belay/belay/internal/control/routine"

var (
	concurrencyPolicies = []option{{"coalesce_if_active", "Join that issue"}, {"skip_if_active", "Skip this time"}, {"always_enqueue", "Make another issue"}}
	catchUpPolicies     = []option{{"skip_missed", "Skip the missed times"}, {"enqueue_missed_with_cap", "Make up for them"}}
)

func routineListPage(v *visit) screen {
	routines, next := paged[routine.Routine](v, v.api("routines"))
	return screen{title: "Routines", section: "routines", body: routineListView(v, routines, next)}
}

func newRoutinePage(v *visit) screen {
	fresh := routine.Routine{Priority: "medium", AssigneeAgentID: new(only(v.agentOptions())), ProjectID: new(only(v.projectOptions()))}
	return screen{title: "New routine", section: "routines", body: newRoutineView(v, fresh)}
}

func routinePage(v *visit) screen {
	path := route("/api/routines/%s", v.PathValue("id"))
	r := get[routine.Routine](v, path)
	v.own("routine", r.CompanyID)
	firings, next := paged[routine.Firing](v, path+route("/runs?limit=%d", latestOnAPage))
	return screen{title: r.Title, section: "routines", body: routineView(v, r, path, all[routine.Trigger](v, path+"/triggers"), firings, next)}
}
