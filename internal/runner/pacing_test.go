package runner

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/wire"
)

func TestFullOutboxHoldsItsWriterBackUntilAnAck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOutbox(nil)
		defer o.abandon(false)
		go func() {
			for range 1000 {
				o.put(wire.Event{Text: make([]byte, maxTextBytes)})
			}
		}()
		for next := int64(1); next <= 1000; {
			synctest.Wait()
			batch := o.batch()
			if o.bytes > maxOutboxBytes+eventSize(batch[0]) || batch[0].Seq != next {
				t.Fatalf("%d bytes held, and event %d comes for %d", o.bytes, batch[0].Seq, next)
			}
			next += int64(len(batch))
			o.acknowledge(next - 1)
		}
	})
}

func TestSilenceCountsNeitherActivityNorWaitingForBelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRun(&hubSession{Runner: &Runner{config: Config{Log: slog.Default()}}, closing: t.Context()}, wire.Start{})
		defer r.limitSilence()()
		for range 3 {
			time.Sleep(defaultSilenceLimit - time.Second)
			r.silence.reset()
		}
		resume := r.silence.pause()
		time.Sleep(time.Hour)
		resume()
		quietFrom := time.Now()
		<-r.ctx.Done()
		if r.silence.elapsed() != defaultSilenceLimit || time.Since(quietFrom) != defaultSilenceLimit {
			t.Errorf("stopped after %v", time.Since(quietFrom))
		}
	})
}

func TestJournalKeepsWhatIsUnacknowledgedAcrossShorteningAndATornLine(t *testing.T) {
	r := &Runner{config: Config{Home: t.TempDir(), Log: slog.Default()}}
	if err := os.MkdirAll(r.journals(), 0o700); err != nil {
		t.Fatal(err)
	}
	o := newOutbox(r.newJournal(wire.Start{Lease: wire.Lease{RunID: "run"}, Issue: wire.Issue{ID: "issue"}}))
	const total = 1000
	for seq := range int64(total) {
		o.put(wire.Event{Kind: wire.EventOutput, Text: make([]byte, maxTextBytes)})
		o.acknowledge(seq - 2)
	}
	if _, err := o.journal.file.WriteString(`{"seq":1001,"kind":"out`); err != nil {
		t.Fatal(err)
	}
	o.abandon(true)
	read, err := readJournal(o.journal.path, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	if first := read.events[0].Seq; first == 1 || first > total-2 || read.lastSeq != total || len(read.events) != int(total-first+1) {
		t.Errorf("read %d events, from %d to %d", len(read.events), first, read.lastSeq)
	}
}

func TestFloodedTranscriptStopsAtItsLimitButKeepsUsageAndTheEnd(t *testing.T) {
	o := newOutbox(nil)
	r := newRecorder(mask.New(), o)
	r.remainingBytes = 3 * eventOverhead
	for range 100 {
		r.record(wire.Event{Kind: wire.EventMessage})
	}
	r.record(wire.Event{Kind: wire.EventUsage, Usage: &wire.Usage{}})
	r.end(wire.Result{})
	var kinds []wire.EventKind
	for _, event := range o.batch() {
		kinds = append(kinds, event.Kind)
	}
	if got := fmt.Sprint(kinds); got != "[message message status usage end]" {
		t.Errorf("got %s", got)
	}
}

func TestTheTimeFromACommandToItsResultIsNoSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var silence silenceTimer
		silence.reset()
		after := func(event wire.Event) time.Duration {
			silence.follow(event)
			silence.reset()
			time.Sleep(time.Second)
			return silence.elapsed()
		}
		got := []time.Duration{
			after(wire.Event{Kind: wire.EventCommand, CallID: "a"}), after(wire.Event{Kind: wire.EventToolCall, CallID: "b"}),
			after(wire.Event{Kind: wire.EventCommandResult, CallID: "a"}), after(wire.Event{Kind: wire.EventToolResult, CallID: "b"}),
			after(wire.Event{Kind: wire.EventCommand, CallID: "server"}),
		}
		silence.forgetCalls()
		got = append(got, after(wire.Event{Kind: wire.EventMessage}))
		if want := []time.Duration{0, 0, 0, time.Second, 0, time.Second}; !slices.Equal(got, want) {
			t.Errorf("the silences were %v, want %v", got, want)
		}
	})
}

func TestJournalIsWrittenAgainOnceItCanBe(t *testing.T) {
	r := &Runner{config: Config{Home: t.TempDir(), Log: slog.New(slog.DiscardHandler)}}
	// The journals' folder is missing, so writes fail.
	o := newOutbox(r.newJournal(wire.Start{Lease: wire.Lease{RunID: "run"}, Issue: wire.Issue{ID: "issue"}}))
	defer o.abandon(false)
	o.put(wire.Event{Text: []byte("stored")})
	o.put(wire.Event{Text: []byte("pending")})
	o.acknowledge(1)
	if err := os.MkdirAll(r.journals(), 0o700); err != nil {
		t.Fatal(err)
	}
	o.put(wire.Event{Text: []byte("later")})
	o.put(wire.Event{Text: []byte("last")})

	read, err := readJournal(o.journal.path, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	if len(read.events) != 3 || string(read.events[0].Text) != "pending" || read.lastSeq != 4 {
		t.Errorf("the journal has %+v, want the events 2 to 4", read.events)
	}
}
