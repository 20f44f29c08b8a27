package scripted_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/testenv/scripted"
)

// The Codex provider's tests show that a real agent understands this server.

func post(t *testing.T, server *scripted.Server, body string) (status int, text string) {
	t.Helper()
	response, err := http.Post(server.BaseURL()+"/responses", "application/json", strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Error(err)
	}
	return response.StatusCode, string(data)
}

func TestBothWireFormsReadTheSameAndAreAnsweredInKind(t *testing.T) {
	const prompt = `{"type":"message","role":"user","content":[{"type":"input_text","text":"Go."}]}`
	for itemType, body := range map[string]string{
		"function_call": `{"tools":[{"type":"function","name":"echo"}],"input":[` + prompt + `,
			{"type":"function_call_output","output":"Chunk ID: 1\nWall time: 0 seconds\nOutput:\nout\n"},
			{"type":"function_call_output","output":"{}"}]}`,
		"custom_tool_call": `{"input":[` + prompt + `,
			{"type":"additional_tools","tools":[{"type":"namespace","tools":[
				{"type":"custom","name":"exec","description":"Run.\n### \u0060echo\u0060"}]}]},
			{"type":"custom_tool_call_output","output":[{"text":"Script completed\nOutput:\n"},{"text":"out\n"},{"text":"{}"}]}]}`,
	} {
		server := scripted.Start(t, scripted.CallTool("echo", `{}`))
		if _, stream := post(t, server, body); !strings.Contains(stream, `"type":"`+itemType+`"`) {
			t.Errorf("no %s in:\n%s", itemType, stream)
		}
		r := server.Requests()[0]
		if diff := cmp.Diff([][]string{{"Go."}, {"echo"}, {"out\n", "{}"}}, [][]string{{r.Prompt()}, r.Tools, r.Outputs}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", itemType, diff)
		}
	}
}

func TestAHeldReplyDoesNotHoldTheNext(t *testing.T) {
	gate := scripted.NewGate()
	server := scripted.Start(t, gate.Hold(scripted.Say("Held.")))
	held := make(chan string)
	go func() {
		_, stream := post(t, server, `{}`)
		held <- stream
	}()
	<-gate.Reached()
	server.Append(scripted.Forever(scripted.Fail(http.StatusTeapot, "No.")))
	for range 2 {
		if status, _ := post(t, server, `{}`); status != http.StatusTeapot {
			t.Errorf("status %d, want the repeated failure", status)
		}
	}
	gate.Release()
	if stream := <-held; !strings.Contains(stream, "Held.") {
		t.Errorf("the held reply is %q", stream)
	}
}
