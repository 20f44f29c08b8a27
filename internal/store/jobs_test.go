package store

import (
	"context"
	"log/slog"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/testenv"
)

type tick struct{}

func (tick) Kind() string { return "tick" }

// onWrite is a log writer that discards the text and calls the function.
type onWrite func()

func (react onWrite) Write(line []byte) (int, error) {
	react()
	return len(line), nil
}

func TestBackgroundWorkWaitsForADatabaseThatLeftAsItStarted(t *testing.T) {
	address, err := url.Parse(testenv.Postgres(t))
	must(t, err)
	database := address.Host
	proxy := testenv.NewProxy(t, database)
	address.Host = proxy.URL[len("http://"):]
	s, jobs := open(t, address.String(), ""), Jobs{Workers: river.NewWorkers()}
	ctx, worked := context.WithCancel(t.Context())
	defer worked()
	river.AddWorker(jobs.Workers, river.WorkFunc(func(context.Context, *river.Job[tick]) error { worked(); return nil }))
	jobs.Every(time.Hour, tick{})
	must(t, s.UseJobs(jobs, slog.New(slog.DiscardHandler)))

	proxy.Cut()
	comeBack := onWrite(sync.OnceFunc(func() { proxy.Point(database) }))
	must(t, s.RunJobs(ctx, slog.New(slog.NewTextHandler(comeBack, nil))))
	if ctx.Err() == nil {
		t.Error("it ended before a job ran")
	}
}
