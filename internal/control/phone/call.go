package phone

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/voice"
)

// Outcome says what a use of the tool did.
type Outcome string

// The values of Outcome.
const (
	// Asking and Announced are calls that were placed. Only the first can take an answer.
	Asking        Outcome = "asking"
	Announced     Outcome = "announced"
	AlreadyCalled Outcome = "already_called"
	Unknown       Outcome = "unknown"
)

// Result is the tool's result. It never holds a number.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Next    string  `json:"next"`
}

func resultOf(outcome Outcome) Result {
	const stop = " Do not call again or wait: end your turn. An answer starts you again."
	return Result{Outcome: outcome, Next: map[Outcome]string{
		Asking:        "The call was placed. The person can answer on the phone or in the inbox.",
		Announced:     "The call was placed. It only announces, so the person will respond in the inbox.",
		AlreadyCalled: "The person has had the one call that this request gets.",
		Unknown:       "The call may or may not have been placed. The request is in the inbox too.",
	}[outcome] + stop}
}

// attempt is a call that has been committed and not yet dialled.
type attempt struct {
	db.PhoneCall
	line   connection.PhoneLine
	script voice.Script
}

// Call phones the run's responsible person about the newest request of its issue that has had no call. run must have an
// idempotency key. The call's row and a receipt of unknown outcome are committed first, so nothing dials it a second time.
func (s *Service) Call(ctx context.Context, run control.Actor) (Result, error) {
	var planned *attempt
	result, err := control.Write(ctx, s.Store, run, run.CompanyID, func(ctx context.Context, tx *store.Tx) (_ Result, err error) {
		if planned, err = s.plan(ctx, tx, run); planned == nil {
			return resultOf(AlreadyCalled), err
		}
		return resultOf(Unknown), err
	})
	if err != nil || planned == nil {
		return result, err
	}
	// The run may end meanwhile, and its receipt must still say what happened.
	return s.dial(context.WithoutCancel(ctx), run, *planned)
}

// plan checks the rules and stores the call. It returns nil if every pending request has had its call.
func (s *Service) plan(ctx context.Context, tx *store.Tx, run control.Actor) (*attempt, error) {
	// The responsible person may have changed since the tool was called.
	binding, err := control.Bind(ctx, tx.Queries, run.Run.ID)
	if err != nil {
		return nil, err
	}
	line, err := s.Connections.PhoneLineOf(ctx, tx.Queries, run.CompanyID, run.AgentID, binding.ResponsibleUserID)
	if err != nil {
		return nil, err
	} else if line == nil {
		return nil, fault.New(fault.ToolNotAdvertised, "the person now responsible for this run takes no calls; %s", inInbox)
	}
	about, err := nextSubject(ctx, tx, binding.IssueID)
	if err != nil || about == nil {
		return nil, err
	}
	if err := checkDailyCap(ctx, tx, run.CompanyID, *line); err != nil {
		return nil, err
	}
	planned := &attempt{line: *line, PhoneCall: db.PhoneCall{
		// The id is in the callbacks' address, and is shown nowhere else.
		ID: rand.Text(), CompanyID: run.CompanyID, ConnectionID: line.ConnectionID, UserID: line.UserID,
		IssueID: binding.IssueID, SubjectID: about.id, Progress: "{}", CreatedAt: tx.Now,
	}}
	if err := s.writeScript(ctx, tx, planned, about.asked); err != nil {
		return nil, err
	}
	if err := tx.ForgetExpiredPhoneProgress(ctx, run.CompanyID, tx.Now); err != nil {
		return nil, err
	}
	if err := tx.InsertPhoneCall(ctx, db.InsertPhoneCallParams(planned.PhoneCall)); err != nil {
		return nil, err
	}
	return planned, planned.recordToolCall(ctx, tx, run, "tool_called", "")
}

// inInbox ends each refusal, since no refusal loses the request.
const inInbox = "your request is in the inbox, so end your turn"

func checkDailyCap(ctx context.Context, tx *store.Tx, companyID string, line connection.PhoneLine) error {
	calls, err := tx.CountPhoneCalls(ctx, companyID, line.UserID, tx.Now-(24*time.Hour).Milliseconds())
	if err == nil && calls >= int64(line.CallsPerDay) {
		return fault.New(fault.LimitReached, "the person has had as many calls in 24 hours as the connection allows (%d); %s",
			line.CallsPerDay, inInbox)
	}
	return err
}

// writeScript sets what the call says first. asked is nil for an approval. Only a call that takes answers is open to callbacks.
func (s *Service) writeScript(ctx context.Context, tx *store.Tx, planned *attempt, asked *issue.Interaction) error {
	on, err := tx.GetIssue(ctx, planned.IssueID)
	if err != nil {
		return err
	}
	answerer, err := answererOf(ctx, tx.Queries, planned.UserID)
	if err != nil {
		return err
	}
	if asked == nil || asked.Kind != issue.KindQuestions || s.CallbackURL == nil || answerer == nil {
		planned.script = announcement(on, asked)
		return nil
	}
	planned.ExpiresAt = tx.Now + callbackWindow.Milliseconds()
	planned.script = progress{}.script(asked.Payload.Questions, s.stepURL(planned.ConnectionID, planned.ID, 0))
	planned.script.Say = introduction(on, asked)
	return nil
}

func (a attempt) recordToolCall(ctx context.Context, tx *store.Tx, run control.Actor, verb string, refusal fault.Code) error {
	return record(ctx, tx, run, a.PhoneCall, verb, struct {
		Connection   string     `json:"connection"`
		Tool         string     `json:"tool"`
		Risk         string     `json:"risk"`
		CallID       string     `json:"callId"`
		CalledUserID string     `json:"calledUserId"`
		SubjectID    string     `json:"subjectId"`
		Code         fault.Code `json:"code,omitempty"`
	}{a.line.Name, connection.PhoneTool, connector.RiskWrite, run.Idempotency.Key, a.UserID, a.SubjectID, refusal})
}
