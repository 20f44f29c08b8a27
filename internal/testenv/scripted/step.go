package scripted

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// Step computes the reply to a request. It runs off the test's goroutine, so it must not call t.Fatal.
type Step func(*Request) Reply

// Say answers with text, which ends the turn.
func Say(text string) Step { return answer(Reply{Text: text}) }

// CallTool calls a tool with arguments, which are JSON text.
func CallTool(name, arguments string) Step {
	return answer(Reply{Calls: []Call{{Tool: name, Arguments: json.RawMessage(arguments)}}})
}

// CallOwn calls one of the agent's own tools.
func CallOwn(name, arguments string) Step {
	return answer(Reply{Calls: []Call{{Own: name, Arguments: json.RawMessage(arguments)}}})
}

// Shell runs a command line in the agent's shell.
func Shell(command string) Step { return answer(Reply{Calls: []Call{{Shell: command}}}) }

// WriteFile makes or replaces a text file with the agent's own editing tool. The file ends in a newline.
func WriteFile(path, text string) Step {
	return answer(Reply{Calls: []Call{{File: &File{Path: path, Text: strings.TrimSuffix(text, "\n") + "\n"}}}})
}

// Think adds a summary of the model's reasoning to a step.
func Think(reasoning string, step Step) Step {
	return amend(step, func(reply *Reply) { reply.Reasoning = reasoning })
}

// Costing makes a step report the given usage.
func Costing(usage Usage, step Step) Step {
	return amend(step, func(reply *Reply) { reply.Usage = &usage })
}

// Together makes the calls of several steps in one reply.
func Together(steps ...Step) Step {
	return func(request *Request) Reply {
		var reply Reply
		for _, step := range steps {
			reply.Calls = append(reply.Calls, step(request).Calls...)
		}
		return reply
	}
}

// Then chooses a step once the request is known, such as a call that uses an earlier result.
func Then(choose func(*Request) Step) Step {
	return func(request *Request) Reply { return choose(request)(request) }
}

// Forever answers every further request with the step. A scripted failure usually needs it, because agents retry.
func Forever(step Step) Step {
	return amend(step, func(reply *Reply) { reply.Repeat = true })
}

// Fail answers with an HTTP error.
func Fail(status int, message string) Step {
	return answer(Reply{
		Failure: &Failure{Status: status, Body: `{"error":{"code":` + strconv.Itoa(status) + `,"message":` + quote(message) + `}}`},
	})
}

// Blocked answers Gemini with nothing but a safety block.
func Blocked() Step { return answer(Reply{Blocked: true}) }

// OutOfQuota refuses as each vendor does when a plan's usage limit is reached.
func OutOfQuota(resetAt time.Time) Step {
	return func(request *Request) Reply { return Reply{Failure: request.dialect.outOfQuota(resetAt)} }
}

func answer(reply Reply) Step {
	return func(*Request) Reply { return reply }
}

func amend(step Step, change func(*Reply)) Step {
	return func(request *Request) Reply {
		reply := step(request)
		change(&reply)
		return reply
	}
}

// quote returns text as a JSON string literal, which is also valid JavaScript.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}
