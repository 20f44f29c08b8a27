//go:build integration && linux

package faults

import (
	"fmt"
	"net/http"
	"strings"
)

// steps are what an agent does. Each returns false if the agent can do no more.
var steps = []func(*agent) bool{
	func(a *agent) bool { return a.tool(aComment, false, "report_progress", `{"body": "MARK"}`) },
	func(a *agent) bool {
		return a.tool(aComment, false, "call_api",
			fmt.Sprintf(`{"operationId": "POST /api/issues/{id}/comments", "pathParams": {"id": %q}, "body": {"body": "MARK"}}`, a.Issue))
	},
	func(a *agent) bool {
		return a.tool(aProject, true, "call_api",
			fmt.Sprintf(`{"operationId": "POST /api/companies/{companyId}/projects", "body": {"name": "MARK", "description": %q}}`, padding))
	},
	func(a *agent) bool {
		return a.tool(noEffect, true, "call_api",
			fmt.Sprintf(`{"operationId": "GET /api/projects/{id}", "pathParams": {"id": %q}}`, a.c.company.projectID))
	},
	func(a *agent) bool { return a.tool(anOrder, false, "shop__placeOrder", `{"id": "MARK"}`) },
	func(a *agent) bool { return a.tool(anOrder, true, "shop__placeOrder", `{"id": "MARK", "large": true}`) },
	func(a *agent) bool {
		return a.tool(anAttachment, false, "register_deliverable", fmt.Sprintf(`{"path": %q, "title": "MARK"}`, workFile(a.Issue)))
	},
	(*agent).commentOverREST,
	(*agent).reportUsage,
	(*agent).askModel,
}

func toolOrder(name, callID, arguments string) order {
	return order{Path: "/tools/" + name, Body: fmt.Sprintf(`{"callId": %q, "arguments": %s}`, callID, arguments), File: callID}
}

func (a *agent) tool(leaves effect, captures bool, name, arguments string) bool {
	made := a.c.newCall(a.RunID, leaves)
	a.c.update(func() { made.captures = captures })
	return a.make(made, toolOrder(name, made.mark, strings.ReplaceAll(arguments, "MARK", made.mark)))
}

func (a *agent) commentOverREST() bool {
	made := a.c.newCall(a.RunID, aComment)
	return a.make(made, order{
		Path: "/api/issues/" + a.Issue + "/comments", Body: fmt.Sprintf(`{"body": %q}`, made.mark), IdempotencyKey: made.mark,
	})
}

func (a *agent) reportUsage() bool {
	total := a.tokens + 1 + a.random.IntN(1000)
	got, alive := a.ask(order{Path: "/usage", Body: fmt.Sprintf(`{"model": "scripted", "inputTokens": %d}`, total)})
	if got.Status == http.StatusNoContent {
		a.c.update(func() { a.tokens = total })
	}
	return alive
}

// delegate asks for the same sub-issue in each run of the issue, which must make only one.
func (a *agent) delegate() bool {
	var made *call
	a.c.update(func() {
		if made = a.task.delegation; made == nil {
			made = &call{mark: "part-of-" + a.Issue, effect: anIssue, fate: unanswered}
			a.task.delegation, a.c.calls = made, append(a.c.calls, made)
		}
	})
	return a.make(made, toolOrder("create_task", made.mark, fmt.Sprintf(`{"title": %q, "idempotencyKey": "part"}`, made.mark)))
}

// answerReview goes on whatever the answer, since the run may have begun before the review came.
func (a *agent) answerReview() bool {
	mark := a.c.newCall(a.RunID, noEffect).mark
	_, alive := a.ask(toolOrder("answer_line_comment", mark, fmt.Sprintf(`{"number": 1, "answer": %q}`, mark)))
	return alive
}

func (a *agent) report() bool {
	if a.task.givesUp {
		return a.tool(aComment, false, "block_task", `{"reason": "MARK"}`)
	}
	return a.tool(aComment, false, "finish_task", `{"disposition": "done", "summary": "MARK"}`)
}
