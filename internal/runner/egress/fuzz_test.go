package egress

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/internal/wire"
)

func FuzzUsageIsCountedAlikeHoweverAnAnswerArrives(f *testing.F) {
	const streaming = `{"model":"m","stream":true}`
	f.Add(uint8(responses), true, streaming, `data: {"response":{"usage":{"input_tokens":5,"output_tokens":2}}}`+"\n\n")
	f.Add(uint8(chatCompletions), true, streaming,
		`data: {"choices":[{"delta":{}}]}`+"\n"+`data: {"usage":{"prompt_tokens":3}}`+"\ndata: [DONE]")
	f.Add(uint8(messages), true, "{}", `data: {"message":{"usage":{"input_tokens":9}}}`+"\r\n"+`data: {"type":"error","error":{}}`)
	f.Add(uint8(gemini), false, "", `[{"usageMetadata":{"promptTokenCount":-1,"thoughtsTokenCount":4}}]`)
	f.Fuzz(func(t *testing.T, spoken uint8, isStream bool, request, answer string) {
		read := func(body io.Reader) (passed []byte, total wire.Usage, hidden bool) {
			c := newCall(protocol(spoken)%(gemini+1), "/", []byte(request), func(_ string, used wire.Usage, _ bool) { total = total.Plus(used) })
			response := &http.Response{Header: http.Header{}, Body: io.NopCloser(body)}
			if isStream {
				response.Header.Set("Content-Type", "text/event-stream")
			}
			c.meter(response)
			passed, _ = io.ReadAll(response.Body) // it is in memory
			_ = response.Body.Close()
			return passed, total, c.hideUsage
		}
		passed, total, hidden := read(bytes.NewReader([]byte(answer)))
		if again, sum, _ := read(iotest.OneByteReader(bytes.NewReader([]byte(answer)))); !bytes.Equal(passed, again) || sum != total {
			t.Errorf("whole it gives %q and %+v, and byte by byte %q and %+v", passed, total, again, sum)
		}
		if !hidden && string(passed) != answer || total.Max(wire.Usage{}) != total {
			t.Errorf("got %q and %+v", passed, total)
		}
	})
}
