package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// networkWait is how long a machine's network may take to come back after a sleep.
const networkWait = 30 * time.Second

var errStreamBroke = fault.New(fault.Unavailable,
	"the server stopped during the run; its work is kept, and goes on when the server next starts")

// Follow passes a run's events to show as they happen, from the first, and returns the run once it has
// ended. A stream that breaks is resumed where it stopped, as long as each attempt yields new events
// or this machine has just woken from sleep.
func (c *Client) Follow(ctx context.Context, runID string, show func(run.Event)) (run.Run, error) {
	var last int64
	awake.Now() // starts the clock, which notices sleeps only from then on
	for {
		before := last
		ended, err := c.stream(ctx, runID, last, func(event run.Event) {
			last = event.Seq
			show(event)
		})
		if fault.Is(err, fault.Unavailable) && awake.SleptWithin(networkWait) > 0 {
			select {
			case <-time.After(time.Second):
				continue
			case <-ctx.Done():
				return ended, ctx.Err()
			}
		}
		if last > 0 && fault.Is(err, fault.Unavailable) {
			err = errStreamBroke
		}
		if !errors.Is(err, errStreamBroke) || last == before {
			return ended, err
		}
	}
}

func (c *Client) stream(ctx context.Context, runID string, after int64, show func(run.Event)) (ended run.Run, err error) {
	header := http.Header{"Last-Event-Id": {strconv.FormatInt(after, 10)}}
	response, err := c.Open(ctx, route.StreamEvents.At(runID).Target, header, nil)
	if err != nil {
		return ended, err
	}
	defer func() { _ = response.Body.Close() }()
	lines, done := bufio.NewReader(response.Body), false
	for {
		line, err := lines.ReadBytes('\n')
		if ctx.Err() != nil {
			return ended, ctx.Err()
		}
		if err != nil {
			return ended, errStreamBroke
		}
		data, isData := bytes.CutPrefix(line, []byte("data: "))
		switch {
		case string(line) == "event: done\n":
			done = true
		case isData && done:
			err := json.Unmarshal(data, &ended)
			return ended, err
		case isData:
			var event run.Event
			if err := json.Unmarshal(data, &event); err != nil {
				return ended, err
			}
			show(event)
		}
	}
}
