//go:build integration

package providers

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/png"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/testenv/scripted"
)

func TestAProgramsOwnQuestionReachesTheInbox(t *testing.T) {
	defaultCodex := codex
	defaultCodex.model = ""
	each(t, []kind{defaultCodex, claude}, func(t *testing.T, k kind) {
		ask := scripted.CallOwn("request_user_input_async", `{"questions":[{"title":"Which bolt?","options":["Left","Right"]}]}`)
		if k.program == "claude" {
			ask = scripted.CallOwn("AskUserQuestion", `{"questions":[{"question":"Which bolt?","header":"Bolt","multiSelect":false,`+
				`"options":[{"label":"Left","description":"It is new"},{"label":"Right","description":"It is near"}]}]}`)
		}
		m := newTeam(t, k, ask, scripted.Forever(scripted.Say("I wait.")))
		m.assign(nil)
		m.run(1, "succeeded")
		wantIn(t, "the question", m.Get("/api/issues/ACME-1/interactions").OK().String(), "Which bolt?", "Left", "Right", "pending")
		wantIn(t, "the inbox", m.acme.List("inbox").String(), "Which bolt?")
		wantNotIn(t, "the requests", sent(m.llm), "You stopped without a report")
	})
}

func TestASubAgentsWorkIsLoggedCountedAndWaitedFor(t *testing.T) {
	defaultCodex := codex
	defaultCodex.model = ""
	each(t, []kind{defaultCodex, claude}, func(t *testing.T, k kind) {
		spawn := scripted.CallOwn("collaboration.spawn_agent", `{"task_name":"second","message":"SUB-TASK","fork_turns":"none"}`)
		if k.program == "claude" {
			spawn = scripted.CallOwn("Agent", `{"description":"Second","prompt":"SUB-TASK","run_in_background":true}`)
		}
		// The sub-agent answers only once the main one has stopped.
		gate := scripted.NewGate()
		m := newTeam(t, k, scripted.Forever(scripted.Then(func(r *scripted.Request) scripted.Step {
			body := string(r.Body)
			switch {
			case !strings.Contains(r.Text(), "Rig the anchor") && len(r.Outputs) == 0:
				return gate.Hold(scripted.Shell("sleep 1; echo from-the-second"))
			case !strings.Contains(r.Text(), "Rig the anchor"):
				return scripted.Say("SECOND-IS-DONE")
			case len(r.Outputs) == 0:
				return spawn
			case strings.Contains(body, "SECOND-IS-DONE") && !strings.Contains(body, "Rigged."):
				return finishing()[0]
			case strings.Contains(r.Prompt(), "Collect their answers") && len(r.Outputs) == 1:
				return scripted.CallOwn("collaboration.wait_agent", `{}`)
			}
			gate.Release()
			return scripted.Say("I wait.")
		})))
		m.assign(nil)
		run := m.run(1, "succeeded")
		run.Has(M{"report": "needs_review", "usage.inputTokens": 100 * len(m.llm.Requests())})
		wantIn(t, "the commands' output", run.text("command_result"), "from-the-second")
		for _, message := range run.of("message") {
			if message.Text("text") == "SECOND-IS-DONE" {
				message.Has(M{"name": "sub-agent"})
			}
		}
	})
}

func TestClaudeCodeIsToldWhenItsBackgroundCommandEnds(t *testing.T) {
	t.Parallel()
	m := newTeam(t, claude, finishing(
		scripted.CallOwn("Bash", `{"command":"sleep 3; echo ended >result","run_in_background":true}`), scripted.Say("I wait."),
		scripted.Shell("cat result"),
	)...)
	m.assign(nil)
	m.run(1, "succeeded")
	wantIn(t, "the result", m.llm.Requests()[3].LastOutput(), "ended")
	wantNotIn(t, "the requests", sent(m.llm), "You stopped without a report")
}

func TestTheEffortReachesTheModel(t *testing.T) {
	defaultCodex, gemini3 := codex, gemini
	defaultCodex.model, gemini3.model = "", "gemini-3-flash-preview"
	each(t, []kind{defaultCodex, claude, gemini3}, func(t *testing.T, k kind) {
		m := newTeam(t, k, finishing()...)
		m.change(M{"effort": "medium"})
		m.assign(nil)
		m.run(1, "succeeded")
		want := `"effort":"medium"`
		if k.program == "gemini" {
			want = `"thinkingLevel":"MEDIUM"`
		}
		wantIn(t, "the request", string(m.llm.Requests()[0].Body), want)
	})
}

// noise returns a picture that does not compress, of about side² bytes.
func noise(t *testing.T, side int) []byte {
	picture := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var encoded bytes.Buffer
	must(t, png.Encode(&encoded, picture))
	return encoded.Bytes()
}

func TestPicturesReachTheModelFromAttachmentsAndTools(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		attached, small, large := noise(t, 20), noise(t, 30), noise(t, 290)
		camera := mcp.NewServer(&mcp.Implementation{Name: "camera", Version: "1"}, nil)
		for name, data := range map[string][]byte{"small": small, "large": large} {
			readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
			camera.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: readOnly},
				func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{Data: data, MIMEType: "image/png"}}}, nil
				})
		}
		remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return camera }, nil))
		t.Cleanup(func() { _ = remote.Listener.Close(); remote.CloseClientConnections() })
		m := newTeam(t, k, finishing(scripted.CallTool("camera__small", `{}`), scripted.CallTool("camera__large", `{}`))...)
		m.Post(m.acme.Path+"/connections", M{"name": "camera", "transport": "mcp_remote", "url": remote.URL}).Created()
		m.Put("/api/agents/"+m.agent+"/tools", []M{{"effect": "include", "connection": "camera"}}).OK()
		issue := m.acme.Issue("Rig the anchor", M{"status": "todo"}).ID()
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		file, _ := form.CreateFormFile("file", "topo.png")
		_, _ = file.Write(attached)
		must(t, form.Close())
		m.With("Content-Type", form.FormDataContentType()).Post(m.acme.Path+"/issues/"+issue+"/attachments", &body).Created()
		m.Patch("/api/issues/ACME-1", M{"assigneeAgentId": m.agent}).OK()
		m.run(1, "succeeded")

		last := m.lastRequest()
		for name, data := range map[string][]byte{"attached": attached, "small": small, "large": large} {
			encoded := base64.StdEncoding.EncodeToString(data)
			if !bytes.Contains(last.Body, []byte(encoded)) || strings.Contains(last.Text()+strings.Join(last.Outputs, ""), encoded) {
				t.Errorf("the %s picture did not arrive as a picture", name)
			}
		}
	})
}
