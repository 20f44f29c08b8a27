package cli

import (
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) issueOpen() *cobra.Command {
	var request run.TerminalRequest
	command := &cobra.Command{
		Use: "open ISSUE", Short: "Open a shell, or the agent's own session, in an issue's sandbox", Args: exactly("ISSUE"),
	}
	command.Flags().BoolVar(&request.Agent, "agent", false, "resume the agent's interactive session in place of a shell")
	open := a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
		opened, err := client.Send(ctx, s.Client, route.OpenTerminal.At(on.ID), request)
		if err != nil {
			return err
		}
		w := &watcher{session: s, show: a.out, issue: on}
		if w.last, err = w.sitAt(ctx, opened); err != nil {
			return err
		}
		if w.issue, err = s.getIssue(context.WithoutCancel(ctx), on.ID); err != nil {
			return err
		}
		return w.concludeTerminal()
	})
	command.RunE = func(cmd *cobra.Command, args []string) error {
		if a.json || !atTerminal() {
			return fault.New(fault.Usage, "this needs a terminal as its input and output, and prints no JSON; "+
				"from a script, use `belay do --issue %s`", args[0])
		}
		return open(cmd, args)
	}
	return command
}

// sitAt gives the terminal to a run's program, shows the run's events before and after, and returns the ended run. If
// interrupt is cancelled, it stops the run and waits for its work to be kept.
func (w *watcher) sitAt(interrupt context.Context, opened run.Run) (run.Run, error) {
	ctx := context.WithoutCancel(interrupt)
	cancel := func() { _, _ = client.Call(ctx, w.Client, route.CancelRun.At(opened.ID)) } // it also ends for lack of a terminal
	conn, err := w.AttachTerminal(ctx, opened.ID)
	if err != nil {
		cancel()
		return opened, err
	}
	defer context.AfterFunc(interrupt, cancel)()
	unstarted := w.noteLongWait(ctx, opened.ID)
	defer unstarted.Stop()

	events := &heldEvents{transcript: transcript{out: w.show}}
	var relaying sync.WaitGroup
	var relayErr error
	relaying.Go(func() {
		defer events.release()
		relayErr = relayTerminal(ctx, conn, func() {
			unstarted.Stop()
			// The stream may lag behind the terminal. If this fails, the stream shows these events afterwards.
			earlier, _ := client.List(ctx, w.Client, route.ListEvents.At(opened.ID), client.All)
			for _, event := range earlier {
				events.add(event)
			}
			events.hold()
		})
	})
	ended, err := w.Follow(ctx, opened.ID, func(event run.Event) {
		unstarted.Stop()
		events.add(event)
	})
	_ = conn.CloseNow() // it is still open if the program never started
	relaying.Wait()
	events.endLine()
	if relayErr != nil {
		return ended, relayErr
	}
	return ended, err
}

// heldEvents shows a run's events, but keeps them back while the run's program has the screen.
type heldEvents struct {
	transcript
	mu      sync.Mutex
	holding bool
	held    []run.Event
	// last is the number of the latest event that was added.
	last int64
}

func (h *heldEvents) add(event run.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if event.Seq <= h.last {
		return
	}
	h.last = event.Seq
	if h.holding {
		h.held = append(h.held, event)
	} else {
		h.show(event)
	}
}

func (h *heldEvents) hold() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endLine()
	h.holding = true
}

func (h *heldEvents) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, event := range h.held {
		h.show(event)
	}
	h.holding, h.held = false, nil
}

// concludeTerminal prints what became of the work, and fails if it was not delivered with a passing check.
func (w *watcher) concludeTerminal() error {
	id, last := w.issue.Identifier, w.last
	if last.Delivery != nil {
		w.show.line("")
		w.show.fields("Status", string(w.issue.Status), "Branch", ptr.Value(w.issue.Branch), "Check", w.issue.CheckResult.InWords(),
			"Tokens", tokens(last.Usage), "Run", "belay run show "+id)
	}
	switch {
	case last.Status != enum.RunSucceeded:
		return fmt.Errorf("the run on %s is %s: %s", id, last.Status, ptr.Value(last.Reason))
	case last.DeliveryReason != nil:
		return fault.New(fault.Waiting, "the branch was not updated: %s", *last.DeliveryReason)
	case len(last.Problems) > 0:
		return fault.New(fault.Waiting, "not all of the work was delivered, for the reason above; go on with: belay issue open %s", id)
	case last.Check != nil && !last.Check.Passed:
		return fault.New(fault.Waiting, "the work is committed, but its check fails; go on with: belay issue open %s", id)
	}
	return nil
}
