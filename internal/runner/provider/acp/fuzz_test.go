package acp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/providertest"
	"github.com/belay/belay/internal/runner/provider/stdio"
	"github.com/belay/belay/internal/wire"
)

func FuzzAnACPAgentsOutputGivesSoundEventsAndNoFalseSuccess(f *testing.F) {
	update := func(fields string) string {
		return `{"method":"session/update","params":{"sessionId":"t","update":{"sessionUpdate":` + fields + `}}}`
	}
	chunk := func(text string) string {
		return update(`"agent_message_chunk","content":{"type":"text","text":"` + text + `"}`)
	}
	const ended = `"result":{"stopReason":"end_turn"}`
	f.Add(update(`"agent_thought_chunk","content":{"type":"text","text":"****\nhm"}`)+"\nnoise\n"+chunk("hi"), ended)
	f.Add(update(`"tool_call","toolCallId":"1","title":"ls","kind":"execute","rawInput":{"command":"ls"}`)+"\n"+
		update(`"tool_call_update","toolCallId":"1","status":"failed","content":[{"type":"content","content":{"type":"text","text":"no"}}]`),
		`"error":{"code":429,"message":"slow\ndown"}`)
	f.Add(update(`"tool_call","toolCallId":"1","title":"a","status":"completed","content":[{"type":"diff","path":"a","newText":"b"}]`)+"\n"+
		update(`"tool_call","toolCallId":"2","title":"a","status":"completed","kind":"delete","locations":[{"path":"/b"}]`),
		`"result":{"stopReason":"refusal","_meta":{"quota":{"token_count":{"input_tokens":9,"output_tokens":2}}}}`)
	f.Add(update(`"usage_update","used":1,"size":2,"cost":{"amount":0.25,"currency":"USD"}`),
		`"result":{"stopReason":"end_turn","usage":{"inputTokens":9,"outputTokens":2,"cachedReadTokens":3,"thoughtTokens":1,"totalTokens":15}}`)
	f.Add(`{"id":1,"method":"session/request_permission","params":{"sessionId":"t","toolCall":{"toolCallId":"1","kind":"read"},`+
		`"options":[{"kind":"allow_once","optionId":"a","name":"a"}]}}`, ended)
	f.Add("", `"result":{"stopReason":"end_turn","usage":{"inputTokens":9223372036854775807,"outputTokens":1,"totalTokens":1}}`)
	type reply struct {
		Result struct{ StopReason string }
	}
	f.Fuzz(func(t *testing.T, updates, answer string) {
		output := updates + "\n" + chunk("the end") + "\n" + `{"id":1,` + answer + "}\n"
		run := providertest.NewRun(output)
		run.Agent.Command = []string{"agent"}
		s := newSession(run.Run)
		s.meter.begin("t", nil)
		if err := s.conn.Start(t.Context(), provider.Command{}); err != nil {
			t.Fatal(err)
		}
		outcome := s.Turn(t.Context(), "Work.")
		s.Close()
		run.Check(t, outcome)
		endsEarly := providertest.HasLine(updates, func(m stdio.Message) bool { return m.Method == "" && string(m.ID) == "1" })
		if !endsEarly && !run.Said("the end") {
			t.Error("the message after the updates was lost")
		}
		if outcome == nil && !providertest.HasLine(output, func(r reply) bool { return r.Result.StopReason == "end_turn" }) {
			t.Error("the turn succeeded with no reply that says so")
		}
	})
}

func FuzzATranscriptIsCountedAlikeHoweverItGrows(f *testing.F) {
	f.Add(strings.Join([]string{
		`{"id":"a","model":"m","tokens":{"input":9,"cached":3,"output":2,"thoughts":1}}`, `{"id":"a","tokens":{"input":9}}`, "noise",
		`{"id":"b","tokens":{"input":5}}`, `{"id":"c","tokens":{"inp`,
	}, "\n"), uint8(2))
	dir := f.TempDir()
	path := filepath.Join(dir, "project", "chats", "session-1-thread.jsonl")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string, pieces uint8) {
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		whole, growing := &transcript{dir: dir}, &transcript{dir: dir}
		whole.skipHistory("thread")
		growing.skipHistory("thread")
		var last wire.Usage
		for piece := range slices.Chunk([]byte(text), len(text)/(int(pieces%8)+1)+1) {
			if _, err := file.Write(piece); err != nil {
				t.Fatal(err)
			}
			total, _ := growing.read()
			if total.Max(last) != total || providertest.HasNegative(total) {
				t.Errorf("the total went from %+v to %+v", last, total)
			}
			last = total
		}
		if total, model := whole.read(); total != last || model != growing.model {
			t.Errorf("in pieces it is %+v of %q, and whole %+v of %q", last, growing.model, total, model)
		}
	})
}

func FuzzSettingsHideNoConflictWhateverTheirComments(f *testing.F) {
	f.Add(`{"mcp":{"allowed":["shop"],"excluded":["shop"]},"mcpServers":{"shop":{"command":"shop"}},"hooks":1}`, "ours")
	f.Add(`{"tools":{"exclude":[1,"belay"]},"context":{"fileName":["AGENTS.md"]}}`, `"quoted`)
	f.Add(`{"security":{"auth":{"selectedType":"oauth-personal"}}}`, "caf\xe9")
	f.Add(`{"mcp":{"excluded":["belay"]}}`, "a\u2028b\rc\x00")
	f.Add(`{"mcp":{"excluded":["belay"],"Excluded":[]}}`, "")
	f.Add(`{"modelConfigs":{"a":{"httpOptions":{"baseUrl":"https://other.invalid"}}},"MODELCONFIGS":{}}`, "")
	run := providertest.NewRun("").Run
	run.Tools = []manifest.ToolDefinition{{Name: "finish"}}
	f.Fuzz(func(t *testing.T, text, comment string) {
		// A map is read as JavaScript reads an object: by the exact name, of which the last counts.
		var seen map[string]any
		if json.Unmarshal([]byte(text), &seen) != nil || strings.Contains(comment, "\n") || strings.Contains(comment, "*/") {
			return
		}
		at := func(section, name string) any {
			fields, _ := seen[section].(map[string]any)
			return fields[name]
		}
		listsBelay := func(section, name string) bool {
			list, _ := at(section, name).([]any)
			return slices.Contains(list, any(serverName))
		}
		conflicts := at("security", "auth") != nil || listsBelay("mcp", "excluded") || listsBelay("tools", "exclude") ||
			strings.Contains(jsonx.Encode(seen["modelConfigs"]), `"httpOptions"`)
		settings := parseSettings([]byte("/* " + comment + " */" + text + "// " + comment))
		if conflicts && settings.conflict(run) == "" {
			t.Errorf("%+v has no conflict", settings)
		}
		if allowed := settings.allowedServers(); allowed != nil && !slices.Contains(allowed, serverName) {
			t.Errorf("only %q are allowed", allowed)
		}
	})
}
