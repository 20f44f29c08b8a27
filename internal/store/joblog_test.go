package store

import (
	"context"
	"log/slog"
	"strings"
	"testing"
)

func TestWhatTheJobQueueRetriesIsAWarningAndAStopIsSilent(t *testing.T) {
	var written strings.Builder
	log := slog.New(jobLog{slog.NewTextHandler(&written, nil)}).With("service", "producer")
	log.Info("started")
	log.Error("cut short", "err", context.Canceled)
	log.Error("cut short", "err", "fetch: context canceled")
	log.Error("slow", "err", context.DeadlineExceeded)
	if got := written.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "level=WARN msg=slow service=producer") {
		t.Errorf("the log holds %q", got)
	}
}
