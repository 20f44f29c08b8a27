package routine

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// The sources of a firing, which are also the kinds of trigger.
const (
	Cron    = "cron"
	Webhook = "webhook"
	Manual  = "manual"
)

const maxTriggers = 50

// Trigger fires a routine on a schedule or on a signed request.
type Trigger struct {
	ID             string      `json:"id"`
	CompanyID      string      `json:"companyId"`
	RoutineID      string      `json:"routineId"`
	Kind           string      `json:"kind" enum:"cron,webhook,manual"`
	Label          string      `json:"label"`
	Enabled        bool        `json:"enabled"`
	CronExpression string      `json:"cronExpression,omitempty"`
	Timezone       string      `json:"timezone,omitempty"`
	NextRunAt      *time.Time  `json:"nextRunAt" doc:"Null unless it is an enabled schedule of an active routine"`
	Upcoming       []time.Time `json:"upcoming,omitempty" doc:"nextRunAt and the two times after it, with the offset of its time zone"`
	WebhookPath    string      `json:"webhookPath,omitempty" doc:"Where the sender posts"`
	Secret         string      `json:"secret,omitempty" doc:"Signs the webhook's requests. Shown once, when it is made"`
	CreatedAt      time.Time   `json:"createdAt"`
	UpdatedAt      time.Time   `json:"updatedAt"`
}

// ForReceipt removes the secret, so that a receipt does not store it.
func (t Trigger) ForReceipt() any {
	t.Secret = ""
	return t
}

// TriggerPatch is a partial update of a trigger. Omitted fields keep their values.
type TriggerPatch struct {
	Label          *string `json:"label,omitempty" maxLength:"200"`
	Enabled        *bool   `json:"enabled,omitempty"`
	CronExpression *string `json:"cronExpression,omitempty" maxLength:"200" doc:"Minute, hour, day of month, month and day of week, as in 0 9 * * mon-fri; or @hourly, @daily, @weekly, @monthly"`
	Timezone       *string `json:"timezone,omitempty" maxLength:"64" doc:"An IANA name such as Europe/Berlin; UTC by default"`
}

// TriggerDraft is a trigger to add.
type TriggerDraft struct {
	Kind string `json:"kind" enum:"cron,webhook,manual" doc:"A manual trigger is only a label: any routine can be run by hand"`
	TriggerPatch
}

// AddTrigger adds a trigger to a routine. For a webhook, the result includes the new signing secret.
func (s *Service) AddTrigger(ctx context.Context, actor control.Actor, routineID string, in TriggerDraft) (Trigger, error) {
	return control.Change(ctx, s.Store, actor, find(actor, routineID),
		func(ctx context.Context, tx *store.Tx, routine db.Routine) (Trigger, error) {
			return s.AttachTrigger(ctx, tx, actor, routine, in)
		})
}

// AttachTrigger is AddTrigger inside the caller's transaction, in which the routine must have been read.
func (s *Service) AttachTrigger(
	ctx context.Context, tx *store.Tx, actor control.Actor, routine db.Routine, in TriggerDraft,
) (Trigger, error) {
	if others, err := tx.ListRoutineTriggers(ctx, routine.ID, "", maxTriggers); err != nil {
		return Trigger{}, err
	} else if len(others) == maxTriggers {
		return Trigger{}, fault.New(fault.LimitReached, "the routine has its limit of %d triggers; delete one first", maxTriggers)
	}
	row := db.RoutineTrigger{
		ID: store.NewID(), CompanyID: routine.CompanyID, RoutineID: routine.ID, Kind: in.Kind, Enabled: true, CreatedAt: tx.Now,
	}
	var key string
	if in.Kind == Webhook {
		key = s.newSecret(&row)
	}
	if err := s.patchTrigger(ctx, tx, routine, &row, in.TriggerPatch); err != nil {
		return Trigger{}, err
	}
	shown := viewTrigger(row)
	shown.Secret = key
	return shown, recordTrigger(ctx, tx, actor, row, "created", nil)
}

// UpdateTrigger changes a trigger. A schedule that is changed or enabled restarts from now and does not catch up.
func (s *Service) UpdateTrigger(ctx context.Context, actor control.Actor, id string, patch TriggerPatch) (Trigger, error) {
	return control.Change(ctx, s.Store, actor, findTrigger(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.RoutineTrigger) (Trigger, error) {
			return s.ChangeTrigger(ctx, tx, actor, row, patch)
		})
}

// ChangeTrigger is UpdateTrigger inside the caller's transaction, in which row must have been read.
func (s *Service) ChangeTrigger(
	ctx context.Context, tx *store.Tx, actor control.Actor, row db.RoutineTrigger, patch TriggerPatch,
) (Trigger, error) {
	routine, err := tx.GetRoutine(ctx, row.RoutineID)
	if err == nil {
		err = s.patchTrigger(ctx, tx, routine, &row, patch)
	}
	if err != nil {
		return Trigger{}, err
	}
	return viewTrigger(row), recordTrigger(ctx, tx, actor, row, "updated", audit.SetFieldNames(patch))
}

func (s *Service) patchTrigger(
	ctx context.Context, tx *store.Tx, routine db.Routine, row *db.RoutineTrigger, patch TriggerPatch,
) (err error) {
	before := *row
	ptr.Set(&row.Label, patch.Label)
	ptr.Set(&row.Enabled, patch.Enabled)
	ptr.Set(&row.CronExpression, patch.CronExpression)
	ptr.Set(&row.Timezone, patch.Timezone)
	row.Label, row.CronExpression, row.Timezone = Normalize(row.Kind, row.Label, row.CronExpression, row.Timezone)
	row.UpdatedAt = tx.Now
	if row.Label != "" {
		if row.Label, err = control.Name("label", row.Label); err != nil {
			return err
		}
	}
	switch {
	case row.Kind != Cron && row.CronExpression+row.Timezone != "":
		return fault.New(fault.Invalid, "only a schedule has a cronExpression or timezone; add a trigger of kind cron for those")
	case row.Enabled != before.Enabled || row.CronExpression != before.CronExpression || row.Timezone != before.Timezone:
		return s.scheduleNext(ctx, tx, routine, row, s.now())
	}
	return tx.SaveRoutineTrigger(ctx, db.SaveRoutineTriggerParams(*row))
}

// Normalize returns a trigger's label, cron expression and time zone in the form in which they are stored.
func Normalize(kind, label, expression, timezone string) (_, _, _ string) {
	if timezone = strings.TrimSpace(timezone); kind == Cron && timezone == "" {
		timezone = "UTC"
	}
	return strings.TrimSpace(label), strings.Join(strings.Fields(expression), " "), canonicalZone(timezone)
}

// GetTrigger returns a trigger without its secret.
func (s *Service) GetTrigger(ctx context.Context, actor control.Actor, id string) (Trigger, error) {
	row, _, err := findTrigger(actor, id)(ctx, s.Store.Queries)
	return viewTrigger(row), err
}

// ListTriggers returns a routine's triggers, oldest first.
func (s *Service) ListTriggers(
	ctx context.Context, actor control.Actor, routineID string, p control.PageRequest,
) (control.Page[Trigger], error) {
	routine, _, err := find(actor, routineID)(ctx, s.Store.Queries)
	if err != nil {
		return control.Page[Trigger]{}, err
	}
	return control.ListOf(ctx, routine.ID, p, s.Store.ListRoutineTriggers, func(row db.RoutineTrigger) (Trigger, string) {
		return viewTrigger(row), row.ID
	})
}

// DeleteTrigger removes a trigger. Its firings stay.
func (s *Service) DeleteTrigger(ctx context.Context, actor control.Actor, id string) (Trigger, error) {
	return control.Change(ctx, s.Store, actor, findTrigger(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.RoutineTrigger) (Trigger, error) {
			return RemoveTrigger(ctx, tx, actor, row)
		})
}

// RemoveTrigger is DeleteTrigger inside the caller's transaction, in which row must have been read.
func RemoveTrigger(ctx context.Context, tx *store.Tx, actor control.Actor, row db.RoutineTrigger) (Trigger, error) {
	if err := tx.DeleteRoutineTrigger(ctx, row.ID); err != nil {
		return Trigger{}, err
	}
	return viewTrigger(row), recordTrigger(ctx, tx, actor, row, "deleted", nil)
}

func findTrigger(actor control.Actor, id string) control.Finder[db.RoutineTrigger] {
	return func(ctx context.Context, q *db.Queries) (db.RoutineTrigger, string, error) {
		row, err := q.GetRoutineTrigger(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "trigger", row, row.CompanyID, err)
	}
}

func recordTrigger(ctx context.Context, tx *store.Tx, actor control.Actor, row db.RoutineTrigger, verb string, fields []string) error {
	return audit.Record(ctx, tx, actor, subject(row.CompanyID, row.RoutineID), "trigger_"+verb, struct {
		TriggerID string   `json:"triggerId"`
		Kind      string   `json:"kind"`
		Fields    []string `json:"fields,omitempty"`
	}{row.ID, row.Kind, fields})
}

func viewTrigger(row db.RoutineTrigger) Trigger {
	shown := Trigger{
		ID: row.ID, CompanyID: row.CompanyID, RoutineID: row.RoutineID, Kind: row.Kind, Label: row.Label, Enabled: row.Enabled,
		CronExpression: row.CronExpression, Timezone: row.Timezone, NextRunAt: store.OptionalTime(row.NextRunAt),
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
	if shown.NextRunAt != nil {
		shown.Upcoming = upcoming(row, *shown.NextRunAt)
	}
	if row.Kind == Webhook {
		shown.WebhookPath = "/api/routine-triggers/" + row.ID + "/webhook"
	}
	return shown
}
