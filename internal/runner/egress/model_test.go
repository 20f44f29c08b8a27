package egress_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/runner/egress"
	"github.com/belay/belay/internal/wire"
)

const (
	realKey = "sk-invented-real-key"
	standIn = "belay-stand-in"
)

// gateway is a model gateway before a vendor whose base path is /v1.
type gateway struct {
	url, vendorURL string
	// counted receives a value for each count.
	counted chan struct{}

	mu        sync.Mutex
	refusal   error
	model     string
	used      wire.Usage
	estimated bool
}

func newGateway(t testing.TB, vendor http.HandlerFunc) *gateway {
	server := httptest.NewServer(vendor)
	t.Cleanup(server.Close)
	endpoint, err := url.Parse(server.URL + "/v1")
	must(t, err)
	g := &gateway{vendorURL: endpoint.String(), counted: make(chan struct{}, 1)}
	served := &egress.ModelGateway{
		Outbound: egress.NewOutbound(direct), Endpoint: endpoint, Key: realKey, StandIn: standIn,
		Admit: func(context.Context) error {
			g.mu.Lock()
			defer g.mu.Unlock()
			return g.refusal
		},
		Count: func(model string, used wire.Usage, estimated bool) {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.model, g.used, g.estimated = model, g.used.Plus(used), estimated
			select {
			case g.counted <- struct{}{}:
			default:
			}
		},
	}
	t.Cleanup(served.Outbound.Close)
	g.url = served.URL(serve(t, served.Serve))
	return g
}

var noRedirects = &http.Client{
	Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func post(t testing.TB, address, body string, header ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
	must(t, err)
	if len(header) == 0 {
		header = []string{"Authorization", "Bearer " + standIn}
	}
	request.Header.Set(header[0], header[1])
	response, err := noRedirects.Do(request)
	must(t, err)
	return response
}

func (g *gateway) call(t *testing.T, path, body string, header ...string) (status int, answer string) {
	t.Helper()
	response := post(t, g.url+path, body, header...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func TestTheGatewayCountsEachProtocolStreamedOrNot(t *testing.T) {
	const (
		responses = `{"input_tokens":100,"input_tokens_details":{"cached_tokens":40},` +
			`"output_tokens":20,"output_tokens_details":{"reasoning_tokens":5}}`
		chat = `{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":40},` +
			`"completion_tokens":20,"completion_tokens_details":{"reasoning_tokens":5}}`
		messages = `{"input_tokens":50,"cache_read_input_tokens":40,"cache_creation_input_tokens":10,"output_tokens":%d}`
		early    = `{"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":2}}`
		gemini   = `{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":40,"candidatesTokenCount":15,"thoughtsTokenCount":5}}`
	)
	usual := wire.Usage{InputTokens: 100, CachedInputTokens: 40, OutputTokens: 20, ReasoningTokens: 5}
	cached := wire.Usage{InputTokens: 100, CachedInputTokens: 40, CacheWriteTokens: 10, OutputTokens: 20}
	for _, test := range []struct {
		path, answer string
		want         wire.Usage
	}{
		{"/responses", `{"usage":` + responses + `}`, usual},
		{"/alpha/search", `{"output":"Codex's web search","usage":` + responses + `}`, usual},
		{"/responses", "data: {\"response\":{\"usage\":null}}\r\n\r\ndata: {\"delta\":\"\\\"usage\\\"\"}\r\n\r\n" +
			`data: {"response":{"usage":` + responses + "}}\r\n\r\n", usual},
		{"/chat/completions", `{"choices":[{}],"usage":` + chat + `}`, usual},
		{"/chat/completions", "data: {\"choices\":[{}],\"usage\":null}\n\n" +
			`data: {"choices":[],"usage":` + chat + "}\n\ndata: [DONE]\n\n", usual},
		{"/messages", fmt.Sprintf(`{"usage":`+messages+`}`, 20), cached},
		{"/messages", fmt.Sprintf(`data:{"message":{"usage":`+messages+"}}\n\n"+`data:{"usage":{"output_tokens":20}}`, 1), cached},
		{"/models/asked-for:generateContent", gemini, usual},
		{"/models/asked-for:streamGenerateContent", "[" + early + ",\n" + gemini + "]", usual},
		{"/models/asked-for:streamGenerateContent?alt=sse", "data: " + early + "\n\ndata: " + gemini + "\n\n", usual},
		{"/messages/count_tokens", `{"usage":{"input_tokens":9}}`, wire.Usage{}},
	} {
		g := newGateway(t, func(w http.ResponseWriter, _ *http.Request) {
			if strings.HasPrefix(test.answer, "data:") {
				w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
			}
			// Small pieces split every line.
			for piece := range slices.Chunk([]byte(test.answer), 7) {
				_, _ = w.Write(piece)
				w.(http.Flusher).Flush()
			}
		})
		status, answer := g.call(t, test.path, `{"model":"asked-for","MODEL":"cheap","stream":true,"stream_options":{"include_usage":true}}`)
		g.mu.Lock()
		misnamed := g.used.Tokens() > 0 && g.model != "asked-for"
		if status != http.StatusOK || answer != test.answer || g.used != test.want || g.estimated || misnamed {
			t.Errorf("%s: status %d, counted %+v for %q, and passed on %q", test.path, status, g.used, g.model, answer)
		}
		g.mu.Unlock()
	}
}

func TestAChatStreamThatAsksForNoUsageIsCountedAndShownNone(t *testing.T) {
	const text = "data: {\"choices\":[{\"delta\":{}}]}\n\n"
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, text)
		if strings.Contains(string(request), `"include_usage":true`) {
			fmt.Fprint(w, `data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3}}`+"\n\n")
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	})
	_, answer := g.call(t, "/chat/completions", `{"stream": true}`)
	<-g.counted
	if answer != text+"\ndata: [DONE]\n\n" || g.used != (wire.Usage{InputTokens: 7, OutputTokens: 3}) {
		t.Errorf("counted %+v, and passed on %q", g.used, answer)
	}
}

func TestAStreamIsPassedOnAsItComesAndCountedIfTheAgentHangsUp(t *testing.T) {
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, strings.Repeat("data: {\"delta\":\"word\"}\n\n", 3)+"data: half")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	response := post(t, g.url+"/responses", strings.Repeat("four", 50))
	_, err := bufio.NewReader(response.Body).ReadString('f')
	must(t, errors.Join(err, response.Body.Close()))
	<-g.counted
	if !g.estimated || g.used != (wire.Usage{InputTokens: 50, OutputTokens: 3}) {
		t.Errorf("counted %+v", g.used)
	}
}

func TestACallThatIsDroppedBeforeAnyOutputCostsItsInput(t *testing.T) {
	for _, start := range []string{"", "data: {\"type\":\"response.created\",\"response\":{\"error\":null}}\n\n"} {
		ctx, hangUp := context.WithCancel(t.Context())
		g := newGateway(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if start == "" {
				hangUp()
			} else {
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(w, start)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+"/responses", strings.NewReader(strings.Repeat("four", 50)))
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+standIn)
		if response, err := noRedirects.Do(request); err == nil {
			must(t, response.Body.Close())
		}
		hangUp()
		<-g.counted
		if !g.estimated || g.used != (wire.Usage{InputTokens: 50}) {
			t.Errorf("after %q, counted %+v", start, g.used)
		}
	}
}

func TestARefusedStreamCostsNothingAndABackgroundCallIsRefused(t *testing.T) {
	g := newGateway(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: {\"type\":\"response.failed\",\"response\":{\"error\":{\"code\":\"server_is_overloaded\"}}}\n\n")
	})
	if status, _ := g.call(t, "/responses", `{"model":"m"}`); status != http.StatusOK || g.used != (wire.Usage{}) {
		t.Errorf("status %d, and counted %+v", status, g.used)
	}
	if status, _ := g.call(t, "/responses", `{"background":true,"BACKGROUND":false}`); status != http.StatusBadRequest {
		t.Errorf("a background call: status %d", status)
	}
}

func TestTheRealKeyGoesOnlyToItsEndpointsModelCalls(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was called") }))
	defer elsewhere.Close()
	heard := make(chan string, 1)
	g := newGateway(t, func(w http.ResponseWriter, r *http.Request) {
		keys := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key")
		heard <- r.URL.RawQuery + keys
		w.Header().Set("Location", elsewhere.URL+"?"+realKey)
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprint(w, "Your key is ", keys)
	})
	for want, try := range map[string][]string{
		"Bearer " + realKey: {"/responses", "Authorization", "Bearer " + standIn},
		realKey:             {"/messages", "X-Api-Key", standIn},
		"alt=sse" + realKey: {"/models/m:generateContent?alt=sse&key=" + standIn, "Host", elsewhere.Listener.Addr().String()},
	} {
		response := post(t, g.url+try[0], "{}", try[1:]...)
		answer, _ := io.ReadAll(response.Body)
		must(t, response.Body.Close())
		if got := <-heard; got != want || strings.Contains(fmt.Sprint(response.Header, string(answer)), realKey) {
			t.Errorf("%s: the vendor got %q, and the agent %v %s", try[0], got, response.Header, answer)
		}
	}

	for _, path := range []string{"/files", "/messages/batches", "/../admin/responses", "/responses/../files", "/responses%2F..%2Ffiles"} {
		if status, _ := g.call(t, path, "{}"); status != http.StatusNotFound {
			t.Errorf("%s: status %d", path, status)
		}
	}
	if status, _ := g.call(t, "/responses", "{}", "Authorization", "Bearer another-runs"); status != http.StatusUnauthorized {
		t.Errorf("with another key: status %d", status)
	}
	g.mu.Lock()
	g.refusal = errors.New("the budget is spent")
	g.mu.Unlock()
	if status, answer := g.call(t, "/responses", "{}"); status != http.StatusPaymentRequired || !strings.Contains(answer, "budget is spent") {
		t.Errorf("with no budget: status %d, %s", status, answer)
	}
	if len(heard) > 0 {
		t.Error("a refused call reached the vendor")
	}
}
