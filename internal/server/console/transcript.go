package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	// A transcript page first shows a run's last openingEvents events. While the page stays open, it grows to at most
	// watchedEvents events.
	openingEvents = 100
	watchedEvents = 400
	// shownBytes is the maximum number of bytes shown of one event's text. A link leads to the rest.
	shownBytes = 2000
	// transcriptBytes is the approximate limit on all the text of one page. The more blocks there are, the less is shown of each.
	transcriptBytes = 80 << 10
)

// block is one item of a transcript: a call with its result, or consecutive output.
type block struct {
	run.Event
	result *run.Event
}

// transcript is a consecutive range of a run's events, prepared for display.
type transcript struct {
	run.Run
	blocks []block
	// after is the sequence number just before the range, and last is that of the range's last event.
	after, last int64
	// share is how many bytes of each text are shown.
	share    int
	receipts []run.Receipt
}

func (v *visit) number(name string) (n int64, given bool) {
	n, err := strconv.ParseInt(v.query(name), 10, 64)
	return max(n, 0), err == nil
}

func transcriptPage(v *visit) screen {
	t, limit := transcript{Run: v.run(v.PathValue("id"))}, openingEvents
	t.after = max(t.EventCount-openingEvents, 0)
	after, fixed := v.number("after")
	if since, watched := v.number("since"); watched {
		t.after, limit = max(since, t.EventCount-watchedEvents), watchedEvents
	} else if fixed {
		t.after = after
	}
	events := list(v, route.ListEvents.Where(route.EventQuery{After: t.after}).At(t.ID), limit)
	t.blocks, t.last = blocksOf(events), t.after+int64(len(events))
	t.share = min(shownBytes, transcriptBytes/max(len(t.blocks), 1))
	t.receipts = v.receiptsAmong(t.ID, events)
	shown := v.runScreen(t.Run, "Transcript", transcriptView(v, t))
	if !fixed {
		shown.refresh = v.url("runs/%s?since=%d", t.ID, t.after)
	}
	return shown
}

// receiptsAmong reads the receipts from about the time of these events, since a long run has too many to read them all.
func (v *visit) receiptsAmong(runID string, events []run.Event) []run.Receipt {
	receipts, next := firstPage(v, route.ListReceipts.At(runID), openingEvents)
	if next == "" || len(events) == 0 {
		return receipts
	}
	// Receipts are listed by id, and an id starts with its time.
	from := events[0].At.Add(-clockSkew).UnixMilli()
	cursor := control.Cursor(fmt.Sprintf("%08x-%04x-0000-0000-000000000000", from>>16, from&0xffff))
	receipts, _ = readPage(v, route.ListReceipts.At(runID), control.PageRequest{Limit: control.MaxPageSize, Cursor: cursor})
	return receipts
}

func blocksOf(events []run.Event) (blocks []block) {
	callOf := map[wire.EventKind]wire.EventKind{wire.EventToolResult: wire.EventToolCall, wire.EventCommandResult: wire.EventCommand}
	for _, event := range events {
		n := len(blocks)
		call := slices.IndexFunc(blocks, func(b block) bool {
			return b.Kind == callOf[event.Kind] && b.CallID == event.CallID && b.result == nil
		})
		switch {
		case event.Kind == wire.EventUsage:
		case call >= 0:
			blocks[call].result = &event
		case event.Kind == wire.EventOutput && n > 0 && blocks[n-1].Kind == event.Kind &&
			blocks[n-1].Name == event.Name && len(blocks[n-1].Text)+len(event.Text) <= shownBytes:
			blocks[n-1].Text += event.Text
		default:
			blocks = append(blocks, block{Event: event})
		}
	}
	return blocks
}

func (t transcript) hasReceipt(b block) bool {
	return slices.ContainsFunc(t.receipts, func(r run.Receipt) bool { return r.CallID == b.CallID })
}

// report returns the message in a call of a reporting tool, which reads better than the call's JSON. It is empty for other blocks.
func (b block) report() string {
	var said struct{ Body, Summary, Reason string }
	if b.Kind != wire.EventToolCall || !slices.Contains([]string{"report_progress", "finish_task", "block_task"}, b.Name) ||
		json.Unmarshal([]byte(b.Text), &said) != nil {
		return ""
	}
	return cmp.Or(said.Body, said.Summary, said.Reason)
}

// gist returns the start of a text, collapsed to one line.
func gist(text string) string {
	return visible(strings.Join(strings.Fields(stringx.Clip(text, 160)), " "))
}

// readable formats an event's text: JSON is indented, and terminal codes are removed from output.
func readable(e run.Event) string {
	if e.Kind == wire.EventToolCall || e.Kind == wire.EventToolResult {
		return indented(e.Text)
	}
	return uncoloured(e.Text)
}

func eventPage(v *visit) screen {
	r := v.run(v.PathValue("id"))
	seq, _ := strconv.ParseInt(v.PathValue("seq"), 10, 64) // there is no event 0
	events := list(v, route.ListEvents.Where(route.EventQuery{After: max(seq-1, 0)}).At(r.ID), 1)
	if len(events) == 0 || events[0].Seq != seq {
		v.fail(control.NotFound("event"))
		return screen{}
	}
	return v.runScreen(r, "Transcript", eventView(events[0]))
}
