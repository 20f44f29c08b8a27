package console

import (
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/route"
)

var (
	concurrencyPolicies = []option{
		{"coalesce_if_active", "Join that issue"}, {"skip_if_active", "Skip this time"}, {"always_enqueue", "Make another issue"},
	}
	catchUpPolicies = []option{{"skip_missed", "Skip the missed times"}, {"enqueue_missed_with_cap", "Make up for them"}}
)

func routineListPage(v *visit) screen {
	routines, next := paged(v, route.ListRoutines.At(v.company.ID), control.DefaultPageSize)
	return screen{title: "Routines", section: "routines", body: routineListView(v, routines, next)}
}

func newRoutinePage(v *visit) screen {
	fresh := routine.Routine{
		Priority: enum.PriorityMedium, AssigneeAgentID: new(only(v.agentOptions())), ProjectID: new(only(v.projectOptions())),
	}
	return screen{title: "New routine", section: "routines", body: newRoutineView(v, fresh)}
}

func routinePage(v *visit) screen {
	r := get(v, route.GetRoutine.At(v.PathValue("id")))
	v.own("routine", r.CompanyID)
	firings, next := paged(v, route.ListFirings.At(r.ID), latestOnAPage)
	return screen{title: r.Title, section: "routines", body: routineView(v, r, all(v, route.ListTriggers.At(r.ID)), firings, next)}
}

// routineState is a routine's status, unless it is active and every firing would fail.
func routineState(r routine.Routine) string {
	return either(r.Problem != "" && r.Status == enum.RoutineActive, "cannot_fire", string(r.Status))
}

// upcomingOf lists a schedule's next times as its own zone's clock shows them.
func upcomingOf(t routine.Trigger) string {
	var times []string
	for _, at := range t.Upcoming {
		times = append(times, at.Format("Mon 2 Jan 2006, 15:04"))
	}
	return strings.Join(times, " · ")
}
