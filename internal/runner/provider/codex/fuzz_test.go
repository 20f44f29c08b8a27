package codex

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/providertest"
)

func FuzzCodexsOutputGivesSoundEventsAndNoFalseSuccess(f *testing.F) {
	completed := func(item string) string { return `{"method":"item/completed","params":{"item":` + item + `}}` }
	ended := func(turn string) string {
		return `{"method":"turn/completed","params":{"threadId":"t","turn":` + turn + `}}`
	}
	for _, lines := range [][]string{
		{
			completed(`{"type":"reasoning","summary":["hm"]}`), completed(`{"type":"agentMessage","text":"hi","questions":[{"options":["a"]}]}`),
			"noise", ended(`{"status":"completed"}`),
		},
		{
			`{"method":"item/started","params":{"item":{"type":"commandExecution","commandActions":[{"type":"unknown","command":"ls"}]}}}`,
			completed(`{"type":"commandExecution","exitCode":1}`), completed(`{"type":"mcpToolCall","server":"s","tool":"t","result":null}`),
		},
		{completed(`{"type":"fileChange","status":"completed","changes":[{"path":"a","kind":{"type":"add"}},{"kind":{"move_path":"/b"}}]}`)},
		{
			`{"method":"thread/tokenUsage/updated","params":{"threadId":"t","tokenUsage":{"total":{"inputTokens":9,"outputTokens":2}}}}`,
			`{"method":"thread/tokenUsage/updated","params":{"threadId":"t","tokenUsage":{"total":{"inputTokens":3},"last":{"inputTokens":1}}}}`,
		},
		{
			`{"method":"account/rateLimits/updated","params":{"rateLimits":{"primary":{"usedPercent":100,"resetsAt":1800000000}}}}`,
			ended(`{"status":"failed","error":{"message":"slow\ndown","codexErrorInfo":{"other":{"httpStatusCode":429}}}}`),
		},
		{
			`{"id":1,"method":"item/tool/call","params":{"tool":"a"}}`, `{"method":"turn/started","params":{"threadId":"sub"}}`,
			`{"id":"a","method":"item/tool/requestUserInput","params":{"questions":[{"id":"q","options":[{}]}]}}`,
			`{"method":"error","params":{"error":{"codexErrorInfo":"unauthorized"}}}`, ended(`{"status":"completed"}`),
			`{"method":"hook/completed","params":{"run":{"status":"failed","entries":[{"text":"no"}]}}}`,
		},
		{
			`{"method":"account/rateLimits/updated","params":{"rateLimits":{"primary":{"usedPercent":100,"resetsAt":1800000000000}}}}`,
			ended(`{"error":{"codexErrorInfo":"usageLimitExceeded"}}`),
		},
		{`{"method":"thread/tokenUsage/updated","params":{"threadId":"t","tokenUsage":{"total":{"inputTokens":-1},"last":{"inputTokens":-1}}}}`},
		{completed(`{"type":"fileChange","status":"completed","changes":[{"path":"a","kind":{"type":"chmod"}}]}`)},
	} {
		f.Add(strings.Join(lines, "\n"))
	}
	type ending struct {
		Method string
		Params turnParams
	}
	f.Fuzz(func(t *testing.T, output string) {
		const started = `{"id":1,"result":{"turn":{"id":"turn"}}}`
		run := providertest.NewRun(started + "\n" + output + "\n" + completed(`{"type":"agentMessage","text":"the end"}`) + "\n")
		s := newSession(run.Run, codexHome{isHostHome: true})
		s.threadID = "t"
		if err := s.conn.Start(t.Context(), provider.Command{}); err != nil {
			t.Fatal(err)
		}
		outcome := s.Turn(t.Context(), "Work.")
		s.Close()
		run.Check(t, outcome)
		if !run.Said("the end") {
			t.Error("the message after the output was lost")
		}
		if outcome == nil && !providertest.HasLine(output, func(e ending) bool {
			return e.Method == methodTurnCompleted && e.Params.ThreadID == "t" && e.Params.Turn.Status == "completed"
		}) {
			t.Error("the turn succeeded with no notification that says so")
		}
	})
}

func FuzzATOMLStringIsReadAsItWasWritten(f *testing.F) {
	f.Add("a \"b\" \\ \n\x00\x7f é\u2028")
	f.Fuzz(func(t *testing.T, text string) {
		var read struct{ Texts []string }
		err := toml.Unmarshal([]byte("Texts = "+tomlStrings(text, "next")), &read)
		if err != nil || len(read.Texts) != 2 || utf8.ValidString(text) && read.Texts[0] != text {
			t.Errorf("%s is read as %q: %v", tomlString(text), read.Texts, err)
		}
	})
}
