package route

import (
	"net/http"

	"github.com/belay/belay/internal/control/routine"
)

// Routines and their triggers.
var (
	ListRoutines  = List[routine.Routine](company + "/routines")
	CreateRoutine = Post[routine.Draft, routine.Routine](company + "/routines")
	GetRoutine    = Get[routine.Routine]("/api/routines/{id}")
	UpdateRoutine = Patch[routine.Patch, routine.Routine]("/api/routines/{id}")
	DeleteRoutine = Delete[routine.Routine]("/api/routines/{id}")
	RunRoutine    = Post[None, routine.Firing]("/api/routines/{id}/run")
	ListFirings   = List[routine.Firing]("/api/routines/{id}/runs")

	ListTriggers        = List[routine.Trigger]("/api/routines/{id}/triggers")
	CreateTrigger       = Post[routine.TriggerDraft, routine.Trigger]("/api/routines/{id}/triggers")
	GetTrigger          = Get[routine.Trigger]("/api/routine-triggers/{id}")
	UpdateTrigger       = Patch[routine.TriggerPatch, routine.Trigger]("/api/routine-triggers/{id}")
	DeleteTrigger       = Delete[routine.Trigger]("/api/routine-triggers/{id}")
	RotateTriggerSecret = Post[None, routine.Trigger]("/api/routine-triggers/{id}/rotate-secret")
	FireTrigger         = New[routine.HookHeaders, None, routine.Accepted](http.MethodPost, "/api/routine-triggers/{id}/webhook")
)
