package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

// progressTick is the interval between updates of a progress line, and also the delay before the line first appears.
const progressTick = 500 * time.Millisecond

// progress is a terminal line that shows the elapsed time. Bytes written to it are counted and shown as transferred.
type progress struct {
	sent    atomic.Int64
	done    chan struct{}
	showing sync.WaitGroup
}

func (a *app) showProgress(label string) *progress {
	p := &progress{done: make(chan struct{})}
	if a.err.terminal && os.Getenv("TERM") != "dumb" {
		// Clip the label, since a line that wraps cannot be overwritten with a carriage return.
		p.showing.Go(func() { p.show(a.err, stringx.Clip(oneLine(label), 50)) })
	}
	return p
}

// sendWithProgress is like client.Send, for a request that may be slow. While it waits, it shows the label and the elapsed time.
func sendWithProgress[Body, Out any](ctx context.Context, s *session, label string, r route.Request[Body, Out], body Body) (Out, error) {
	defer s.app.showProgress(label).end()
	return client.Send(ctx, s.Client, r, body)
}

func (p *progress) show(to *printer, label string) {
	ticker := time.NewTicker(progressTick)
	defer ticker.Stop()
	for began, width := time.Now(), 0; ; {
		select {
		case <-p.done:
			if width > 0 {
				fmt.Fprintf(to.w, "\r%*s\r", width, "")
			}
			return
		case <-ticker.C:
		}
		line := fmt.Sprintf("%s  %s", label, time.Since(began).Truncate(time.Second))
		if sent := p.sent.Load(); sent > 0 {
			line += fmt.Sprintf(", %.1f MiB", float64(sent)/(1<<20))
		}
		width = max(width, len(line))
		_, _ = io.WriteString(to.w, "\r")
		to.write(dim, fmt.Sprintf("%-*s", width, line))
	}
}

func (p *progress) Write(data []byte) (int, error) {
	p.sent.Add(int64(len(data)))
	return len(data), nil
}

// end erases the line, and waits until it is gone.
func (p *progress) end() {
	close(p.done)
	p.showing.Wait()
}
