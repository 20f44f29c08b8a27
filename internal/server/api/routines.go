package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/routine"
)

func (a *API) registerRoutines() {
	const all, one, trigger = company + "/routines", "/api/routines/{id}", "/api/routine-triggers/{id}"
	const read, lifecycle = control.PolicyRead, control.PolicyLifecycle
	paged(a, operation{id: "GET " + all, policy: read, summary: "List routines"}, a.Routines.List)
	withBody(a, operation{
		id: "POST " + all, policy: lifecycle, status: http.StatusCreated, maxBody: maxDocumentBody, summary: "Create a routine",
		description: "Work that repeats: each firing makes an issue.",
	}, a.Routines.Create)
	plain(a, operation{id: "GET " + one, policy: read, summary: "Get a routine"}, a.Routines.Get)
	withBody(a, operation{id: "PATCH " + one, policy: lifecycle, maxBody: maxDocumentBody, summary: "Update, pause or resume a routine"}, a.Routines.Update)
	plain(a, operation{id: "DELETE " + one, policy: lifecycle, summary: "Delete a routine"}, a.Routines.Delete)
	plain(a, operation{id: "POST " + one + "/run", policy: lifecycle, status: http.StatusCreated, summary: "Run a routine now", description: "Fires it by hand."}, a.Routines.Run)
	paged(a, operation{id: "GET " + one + "/runs", policy: read, summary: "List a routine's firings", description: "When it fired, and with what outcome."}, a.Routines.ListFirings)

	paged(a, operation{id: "GET " + one + "/triggers", policy: read, summary: "List a routine's triggers"}, a.Routines.ListTriggers)
	withBody(a, operation{
		id: "POST " + one + "/triggers", policy: lifecycle, status: http.StatusCreated, summary: "Add a cron or webhook trigger to a routine",
	}, a.Routines.AddTrigger)
	plain(a, operation{id: "GET " + trigger, policy: read, summary: "Get a trigger"}, a.Routines.GetTrigger)
	withBody(a, operation{id: "PATCH " + trigger, policy: lifecycle, summary: "Update a trigger"}, a.Routines.UpdateTrigger)
	plain(a, operation{id: "DELETE " + trigger, policy: lifecycle, summary: "Delete a trigger"}, a.Routines.DeleteTrigger)
	plain(a, operation{id: "POST " + trigger + "/rotate-secret", policy: lifecycle, summary: "Rotate a webhook's signing key"}, a.Routines.RotateSecret)
	register(a, operation{
		id: "POST " + trigger + "/webhook", policy: control.PolicyProtocol, public: true, signed: true, status: http.StatusAccepted, summary: "Deliver a webhook",
		description: "Takes any body of up to 1 MiB, with a signature in place of a token.",
	}, func(ctx context.Context, r request, in *control.Signed) (*body[routine.Accepted], error) {
		return reply(a.Routines.Deliver(ctx, r.id(), *in, r.raw))
	})

	description := func(r request) document.Ref { return document.OfRoutine(r.id()) }
	a.registerRevisions(one+"/description", "a routine's description", description)
	a.registerAnnotations(one+"/description", "a routine's description", description)
}
