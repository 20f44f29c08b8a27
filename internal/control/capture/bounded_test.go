package capture_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/capture"
)

func TestASourceThatStallsOrNeverEndsIsGivenUp(t *testing.T) {
	for pause, want := range map[time.Duration]time.Duration{31 * time.Second: 30 * time.Second, 29 * time.Second: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			body, feed := io.Pipe()
			go func() {
				for _, err := feed.Write([]byte("x")); err == nil; _, err = feed.Write([]byte("x")) {
					time.Sleep(pause)
				}
			}()
			began := time.Now()
			result, err := (&capture.Service{Limits: capture.DefaultLimits}).Capture(t.Context(), control.System, capture.Source{Body: body})
			if took := time.Since(began); err != nil || result.Failure != capture.TransportFailure || took != want {
				t.Errorf("with pauses of %v: %+v, %v after %v; want a failure after %v", pause, result, err, took, want)
			}
			_ = body.Close()
			time.Sleep(pause) // synctest's fake clock; lets the feeding goroutine end
		})
	}
}
