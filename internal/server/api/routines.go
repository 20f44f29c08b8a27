package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerRoutines() {
	const read, lifecycle = control.PolicyRead, control.PolicyLifecycle
	paged(a, route.ListRoutines, operation{policy: read, summary: "List routines"}, a.Routines.List)
	withBody(a, route.CreateRoutine, operation{
		policy: lifecycle, status: http.StatusCreated, maxBody: maxDocumentBody, summary: "Create a routine",
		description: "Work that repeats: each firing makes an issue.",
	}, a.Routines.Create)
	plain(a, route.GetRoutine, operation{policy: read, summary: "Get a routine"}, a.Routines.Get)
	withBody(a, route.UpdateRoutine, operation{
		policy: lifecycle, maxBody: maxDocumentBody, summary: "Update, pause or resume a routine",
	}, a.Routines.Update)
	plain(a, route.DeleteRoutine, operation{policy: lifecycle, summary: "Delete a routine"}, a.Routines.Delete)
	plain(a, route.RunRoutine, operation{
		policy: lifecycle, status: http.StatusCreated, summary: "Run a routine now", description: "Fires it by hand.",
	}, a.Routines.Run)
	paged(a, route.ListFirings, operation{
		policy: read, summary: "List a routine's firings", description: "When it fired, and with what outcome.",
	}, a.Routines.ListFirings)

	paged(a, route.ListTriggers, operation{policy: read, summary: "List a routine's triggers"}, a.Routines.ListTriggers)
	withBody(a, route.CreateTrigger, operation{
		policy: lifecycle, status: http.StatusCreated, summary: "Add a cron or webhook trigger to a routine",
	}, a.Routines.AddTrigger)
	plain(a, route.GetTrigger, operation{policy: read, summary: "Get a trigger"}, a.Routines.GetTrigger)
	withBody(a, route.UpdateTrigger, operation{policy: lifecycle, summary: "Update a trigger"}, a.Routines.UpdateTrigger)
	plain(a, route.DeleteTrigger, operation{policy: lifecycle, summary: "Delete a trigger"}, a.Routines.DeleteTrigger)
	plain(a, route.RotateTriggerSecret, operation{policy: lifecycle, summary: "Rotate a webhook's signing key"}, a.Routines.RotateSecret)
	serve(a, route.FireTrigger, operation{
		policy: control.PolicyProtocol, public: true, signed: true, status: http.StatusAccepted, summary: "Deliver a webhook",
		description: "Takes any body of up to 1 MiB, with Belay's signature or a forge's in place of a token.",
	}, func(ctx context.Context, r request, in routine.HookHeaders) (routine.Accepted, error) {
		return a.Routines.Deliver(ctx, r.id(), in, r.raw)
	})

	description := func(r request) document.Ref { return document.OfRoutine(r.id()) }
	a.registerRevisions(route.RoutineDescription, "a routine's description", description)
	a.registerAnnotations(route.RoutineDescription, "a routine's description", description)
}
