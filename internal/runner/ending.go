package runner

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const maxReasonBytes = 2 << 10

// stopError is why a run was stopped before its agent was done.
type stopError struct {
	ending wire.Ending
	reason string
}

func (e *stopError) Error() string { return e.reason }

var (
	errShutdown  = &stopError{wire.Interrupted, "the runner was stopped during the run; its work is kept for the next run"}
	errLeaseLost = &stopError{
		wire.Interrupted,
		"the runner lost its hold on the run, as when the server is out of reach or the machine sleeps; its work is kept for the next run",
	}
)

func cancelled(reason string) error {
	return &stopError{wire.Cancelled, cmp.Or(reason, "the run was cancelled")}
}

// recordEnding sets the result's ending and reason from err. If the run was stopped, the reason for the stop is
// reported instead of the errors that the stop caused.
func (r *run) recordEnding(err error) {
	if err == nil {
		r.result.Ending = wire.Succeeded
		return
	}
	if cause := context.Cause(r.ctx); cause != nil {
		err = cause
	} else if errors.Is(err, proc.ErrLeaseEnded) || !r.lease().Held() {
		err = errLeaseLost
	}
	r.result.Ending, r.result.Reason = wire.Failed, r.oneLine(err.Error())
	if stop, stopped := errors.AsType[*stopError](err); stopped {
		r.result.Ending = stop.ending
	} else if quota, refused := errors.AsType[*provider.QuotaError](err); refused {
		r.result.Quota = &wire.Quota{Cause: quota.Cause, ResetAt: quota.ResetAt}
	}
}

// oneLine masks secrets in text, puts it on one line and truncates it, for use as a reason. It masks first, since
// changing the white space could hide a secret from the masker.
func (r *run) oneLine(text string) string {
	text = strings.Join(strings.Fields(stringx.Storable(r.masker.String(text))), " ")
	if len(text) > maxReasonBytes {
		return text[:cutAt([]byte(text), maxReasonBytes)] + "…"
	}
	return text
}
