package scripted

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	// codeTool runs JavaScript that calls the other tools.
	codeTool  = "exec"
	shellTool = "exec_command"
)

// callItems writes calls in the form that the request advertised.
func callItems(id string, calls []Call, codeMode bool) []responsesItem {
	if codeMode && len(calls) > 0 && calls[0].Own == "" {
		return []responsesItem{{Type: "custom_tool_call", CallID: id, Name: codeTool, Input: script(calls)}}
	}
	items := make([]responsesItem, len(calls))
	for i, call := range calls {
		name, arguments := asFunction(call)
		items[i] = responsesItem{Type: "function_call", CallID: fmt.Sprintf("%s_%d", id, i+1), Name: name, Arguments: arguments}
		// An MCP server's tool is written as mcp__SERVER.TOOL.
		if namespace, tool, found := strings.Cut(name, "."); found && (call.Own != "" || strings.HasPrefix(name, "mcp__")) {
			items[i].Namespace, items[i].Name = namespace, tool
		}
	}
	return items
}

func asFunction(call Call) (name, arguments string) {
	switch {
	case call.Tool != "":
		return call.Tool, cmp.Or(string(call.Arguments), "{}")
	case call.Own != "":
		return call.Own, string(call.Arguments)
	case call.File != nil:
		// A model that Codex does not know gets no patch tool, but Codex intercepts this command.
		return shellTool, shellArguments("apply_patch <<'END_OF_PATCH'\n" + call.File.patch() + "END_OF_PATCH\n")
	default:
		return shellTool, shellArguments(call.Shell)
	}
}

// shellArguments asks for the longest wait that Codex allows, so that a busy machine does not
// turn a command into a background job.
func shellArguments(command string) string {
	return `{"cmd":` + quote(command) + `,"yield_time_ms":30000}`
}

// script makes the calls at once and prints one text for each, be it a result or a refusal.
func script(calls []Call) string {
	promises := make([]string, len(calls))
	for i, call := range calls {
		name, arguments := asFunction(call)
		switch {
		case call.File != nil:
			promises[i] = "tools.apply_patch(" + quote(call.File.patch()) + ")"
		case call.Tool != "":
			promises[i] = "tools[" + quote(name) + "](" + arguments + ")"
		default:
			promises[i] = "tools." + name + "(" + arguments + ").then(result => result.output)"
		}
	}
	return `// @exec: {"yield_time_ms": 120000}` + "\n" +
		"for (const call of await Promise.allSettled([" + strings.Join(promises, ", ") + "]))\n" +
		"  text(call.status === 'fulfilled' ? call.value : call.reason?.message ?? call.reason);"
}
