package runner

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/wire"
)

func TestFullOutboxHoldsItsWriterBackUntilAnAck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOutbox()
		defer o.close()
		go func() {
			for seq := range int64(1000) {
				o.put(wire.Event{Seq: seq + 1, Text: make([]byte, maxTextBytes)})
			}
		}()
		for next := int64(1); next <= 1000; {
			synctest.Wait()
			batch := o.batch()
			if o.bytes > maxOutboxBytes+weight(batch[0]) || batch[0].Seq != next {
				t.Fatalf("%d bytes held, and event %d comes for %d", o.bytes, batch[0].Seq, next)
			}
			next += int64(len(batch))
			o.acknowledge(next - 1)
		}
	})
}

func TestSilenceCountsNeitherActivityNorWaitingForBelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRun(&connection{Runner: &Runner{config: Config{Log: slog.Default()}}, closing: t.Context()}, wire.Start{})
		defer r.limitSilence()()
		for range 3 {
			time.Sleep(defaultSilenceLimit - time.Second)
			r.silence.reset()
		}
		resume := r.silence.excuse()
		time.Sleep(time.Hour)
		resume()
		quietFrom := time.Now()
		<-r.ctx.Done()
		if r.silence.length() != defaultSilenceLimit || time.Since(quietFrom) != defaultSilenceLimit {
			t.Errorf("stopped after %v", time.Since(quietFrom))
		}
	})
}
