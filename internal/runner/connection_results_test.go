package runner

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/runner/gateway"
	"github.com/belay/belay/internal/wire"
)

func TestAConnectionsMediaFollowTheEnvelopeAndAreNotRepeatedInIt(t *testing.T) {
	const image = `{"type":"image","data":"cGl4ZWxz","mimeType":"image/png"}`
	const odd = `{"type":"text","text":"a"},{"type":"image","data":"?"},{"type":"hologram"}`
	const whole = `{"content":[` + image + `,` + odd + `],"ok":false,"structuredContent":{"n":9007199254740993}}`
	wrap := func(result string) string { return `{"operationId":"t","callId":"c","result":` + result + `}` }
	for name, c := range map[string]struct {
		outside, withBlocks bool
		want                gateway.Answer
	}{
		"over MCP": {true, true, gateway.Answer{
			Text:   wrap(`{"content":[{"type":"image","attached":true},` + odd + `],"ok":false,"structuredContent":{"n":9007199254740993}}`),
			Blocks: []json.RawMessage{[]byte(image)},
		}},
		"as one text":    {true, false, gateway.Answer{Text: wrap(whole)}},
		"of Belay's own": {false, true, gateway.Answer{Text: wrap(whole), OK: true}},
	} {
		separate := func(block contentBlock) bool { return c.withBlocks && block.isValid() }
		if diff := cmp.Diff(c.want,
			formatAnswer("c", "t", wire.ToolResult{Result: []byte(whole), Outside: c.outside}, nil, separate)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestACallWaitsUntilTheHubHasHeardOfSteering(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, heard := newOutbox(nil), make(chan bool, 1)
		o.put(wire.Event{Kind: wire.EventOutput})
		if !o.awaitStored(t.Context(), wire.EventSteered) {
			t.Fatal("a call waits for events that are not steering")
		}
		o.put(wire.Event{Kind: wire.EventSteered})
		o.put(wire.Event{Kind: wire.EventToolCall})

		// The run has no link, so a call that got past the wait would panic.
		ctx, cancel := context.WithCancel(t.Context())
		go func() { synctest.Wait(); cancel() }()
		if _, refusal := (&run{events: &recorder{outbox: o}}).forwardToolCall(ctx, &wire.ToolCall{}, nil); refusal == nil {
			t.Fatal("the call was made")
		}

		go func() { heard <- o.awaitStored(t.Context(), wire.EventSteered) }()
		o.acknowledge(1)
		synctest.Wait()
		if len(heard) > 0 {
			t.Fatal("the wait ended before the acknowledgement")
		}
		o.acknowledge(2)
		if !<-heard {
			t.Fatal("the wait failed")
		}
	})
}
