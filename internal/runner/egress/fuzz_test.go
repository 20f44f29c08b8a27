package egress

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"reflect"
	"strings"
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

func FuzzACallThatCostsIsMeteredOrRefused(f *testing.F) {
	for _, address := range []string{
		"/v1/responses", "/responses/compact", "/v1beta/openai/chat/completions", "/v1/messages", "/v1/messages/count_tokens",
		"/v1beta/models/gemini-2.5-pro:streamGenerateContent", "/models/m:countTokens", "/v1/models/../batches", "/v1/models",
	} {
		f.Add(address, `{"stream":true,"stream_options":{"include_usage":false},"background":true}`)
	}
	f.Add("/responses", `{"background":0,"background":true}`)
	f.Add("/messages", `{"model":"cheap","model":0,"model":"dear","MODEL":"cheap"}`)
	byLastWord := map[string]protocol{
		"responses": responses, "compact": responses, "search": responses, "completions": chatCompletions, "embeddings": chatCompletions,
		"messages": messages, "generateContent": gemini, "streamGenerateContent": gemini, "embedContent": gemini,
		"batchEmbedContents": gemini, "count_tokens": free, "input_tokens": free, "countTokens": free,
	}
	f.Fuzz(func(t *testing.T, address, request string) {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			spoken, known := protocolOf(method, address)
			want, listed := byLastWord[address[strings.LastIndexAny(address, "/:")+1:]]
			isCall := method == http.MethodPost && listed && spoken == want
			isListing := method == http.MethodGet && spoken == free && strings.Contains(address, "/models")
			if known && (!isCall && !isListing || path.Clean(address) != address || strings.ContainsAny(address, "?#%;\\ \n")) {
				t.Errorf("%s %q passes as protocol %d", method, address, spoken)
			}
		}
		var asked, sent map[string]any
		if json.Unmarshal([]byte(request), &asked) != nil {
			return
		}
		if background, _ := asked["background"].(bool); asksForBackground([]byte(request)) != background {
			t.Errorf("background is %v, and was read otherwise", background)
		}
		if model, _ := asked["model"].(string); newCall(responses, "/responses", []byte(request), nil).model() != model {
			t.Errorf("the model is %q, and was read otherwise", model)
		}
		changed, _ := askForUsage([]byte(request))
		err := json.Unmarshal(changed, &sent)
		streams, _ := sent["stream"].(bool)
		options, _ := sent["stream_options"].(map[string]any)
		counted, _ := options["include_usage"].(bool)
		delete(asked, "stream_options")
		delete(sent, "stream_options")
		if err != nil || streams && !counted || !reflect.DeepEqual(asked, sent) {
			t.Errorf("the request became %s", changed)
		}
	})
}
