package claude

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/providertest"
)

func FuzzClaudesOutputGivesSoundEventsAndNoFalseSuccess(f *testing.F) {
	const success = `{"type":"result","subtype":"success"}`
	for _, lines := range [][]string{
		{
			`{"type":"system","subtype":"init","mcp_servers":[{"name":"belay","status":"connected"},{"name":"a","status":"failed"}]}`,
			`{"type":"assistant","message":{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"hi"}]}}`, "noise", success,
		},
		{
			`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"ls"}}]}}`,
			`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"2","name":"Write","input":{"file_path":"../a"}}]}}`,
			`{"type":"user","tool_use_result":{"type":"create"},"message":{"content":[{"tool_use_id":"1","content":"a"},{"tool_use_id":"2"}]}}`,
		},
		{
			`{"type":"stream_event","event":{"type":"message_start","message":{"model":"m","usage":{"input_tokens":9,"output_tokens":1}}}}`,
			`{"type":"stream_event","event":{"type":"message_delta","usage":{"output_tokens":7,"cache_read_input_tokens":3}}}`,
			`{"type":"result","subtype":"success","modelUsage":{"m":{"inputTokens":20,"outputTokens":8,"thinkingTokens":2,"costUSD":0.25}}}`,
		},
		{
			`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1800000000}}`,
			`{"type":"result","is_error":true,"api_error_status":429,"result":"slow\ndown"}`,
		},
		{
			`{"type":"control_request","request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":{"questions":[{"options":[{}]}]}}}`,
			`{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_type":"local_bash"}]}`, success,
			`{"type":"system","subtype":"api_retry","error_status":401}`, `{"type":"system","subtype":"hook_response","stderr":"no"}`,
		},
		{
			`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1800000000000}}`,
			`{"type":"result","is_error":true,"api_error_status":429}`,
		},
		{`{"type":"stream_event","event":{"type":"message_start","message":{"usage":{"input_tokens":-9223372036854775808}}}}`},
		{`{"type":"result","modelUsage":{"m":{"inputTokens":9223372036854775807,"cacheReadInputTokens":1},"n":{"outputTokens":1}}}`},
		{`{"type":"result","modelUsage":{"m":{"inputTokens":1,"thinkingTokens":-1,"costUSD":1e300}}}`},
	} {
		f.Add(strings.Join(lines, "\n"))
	}
	f.Fuzz(func(t *testing.T, output string) {
		run := providertest.NewRun(output + "\n" + `{"type":"assistant","message":{"content":"the end"}}` + "\n")
		s := newSession(run.Run, provider.SignIn{APIKey: "key", Variable: "KEY"}, "thread")
		if err := s.conn.Start(t.Context(), provider.Command{}); err != nil {
			t.Fatal(err)
		}
		outcome := s.Turn(t.Context(), "Work.")
		s.conn.Close()
		run.Check(t, outcome)
		if !run.Said("the end") {
			t.Error("the message after the output was lost")
		}
		isSuccess := func(l line) bool { return l.Type == "result" && l.Subtype == "success" && !l.IsError }
		if outcome == nil && !providertest.HasLine(output, isSuccess) {
			t.Error("the turn succeeded with no result that says so")
		}
	})
}

func FuzzSettingsHideNoConflictAndKeepTheirDenyRules(f *testing.F) {
	for _, seed := range []string{
		`{"permissions":{"deny":["Read(.env)","Edit(/docs/**)","Read(./secrets/)","Read(//etc/*)","Read(~/.ssh)","Bash(rm:*)"]}}`,
		`{"env":{"DEBUG":1,"ANTHROPIC_BASE_URL":"https://other.invalid"},"mcpServers":{"shop":{}}}`,
		`{"permissions":1,"deniedMcpServers":[{"serverName":"belay"}]}`,
		`{"allowedMcpServers":[],"AllowedMcpServers":null}`,
		`{"apiKeyHelper":"./key.sh","APIKEYHELPER":""}`,
		`{"env":{"ANTHROPIC_BASE_URL":"https://other.invalid"},"Env":null}`,
	} {
		f.Add(seed)
	}
	run := providertest.NewRun("").Run
	run.Agent.Auth = enum.AuthLogin
	f.Fuzz(func(t *testing.T, text string) {
		settings, _ := parseSettings(provider.SettingsFile{Path: sharedSettings, Data: []byte(text)}) // what it could read still counts
		// A map is read as JavaScript reads an object: by the exact name, of which the last counts.
		var seen map[string]any
		if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &seen) != nil {
			return
		}
		_, allows := seen["allowedMcpServers"].([]any)
		helper, _ := seen["apiKeyHelper"].(string)
		env, _ := seen["env"].(map[string]any)
		denied, _ := seen["deniedMcpServers"].([]any)
		deniesBelay := slices.ContainsFunc(denied, func(item any) bool {
			server, _ := item.(map[string]any)
			return server["serverName"] == ownName
		})
		if (allows || helper != "" || env["ANTHROPIC_BASE_URL"] != nil || deniesBelay) && settings.conflict(run) == "" {
			t.Errorf("%+v has no conflict", settings)
		}
		for _, rule := range settings.Permissions.Deny {
			rules := anchored(rule, "/workspace/app")
			tool, _, _ := strings.Cut(rule, "(")
			if rules[0] != rule || len(rules) > 1 && !strings.Contains(rule, "..") && !strings.HasPrefix(rules[1], tool+"(//workspace/app") {
				t.Errorf("%q became %q", rule, rules)
			}
			if last := rules[len(rules)-1]; !strings.Contains(rule, "..") && len(anchored(last, "/other")) > 1 {
				t.Errorf("%q is still relative", last)
			}
		}
	})
}
