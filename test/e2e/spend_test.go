//go:build integration

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/testenv/scripted"
)

func TestABudgetHoldsATaskUntilItIsRaised(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("budget", "add", "Rope", "--cost", "1,50").wantOneLine(2, "--cost")
	u.belay("budget", "add", "Rope", "--runs", "1", "--cost", "1.50", "--period", "total").want(0, "Created the budget Rope.")
	u.belay("do", "First", "--", "sh", "-c", "exit 0").want(0)
	u.belay("do", "Second", "--", "sh", "-c", "exit 0").want(3, `TASK-2 is held by the budget "Rope"`, "1 of 1 runs", "belay budget edit")
	u.belay("budget", "list").want(0, "exhausted", "nothing of $1.50")
	u.belay("inbox").want(0, "is used up", "--runs N")
	id := decode[[]notice.Notice](u.belay("inbox", "list", "--json"))[0].ID
	u.belay("inbox", "show", id[len(id)-8:]).want(0, "raised or removed")
	u.belay("inbox", "dismiss", id).want(0, "Dismissed")
	u.belay("inbox").want(0, "Nothing waits")

	u.belay("budget", "edit", "rope", "--runs", "none").want(0)
	u.belay("do", "Go on", "--issue", "TASK-2").want(0, "TASK-2 is done")
	u.belay("budget", "show", "rope").want(0, "ok", "total")
	u.belay("budget", "rm", "rope").want(0, "Deleted")
}

func TestAnAllowanceHoldsATaskUntilTheInboxsCommandIsRun(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("company", "add", "Acme", "--allowance-runs", "1").want(0)
	u.belay("company", "edit", "Acme", "--allowance-cost", "2,5").wantOneLine(2, "--allowance-cost")
	u.belay("company", "edit", "Acme", "--allowance-cost", "2.50", "--allowance-tokens", "none").want(0)
	u.belay("company", "show", "Acme").want(0, "1 run, $2.50\n")
	u.belay("do", "Fail once", "--", "sh", "-c", "test -e tried || { : >tried; exit 1; }").
		want(3, "ACME-1 is held by the allowance of ACME-1 (1 of 1 runs, $0.00 of $2.50)", "belay allowance grant ACME-1")
	u.belay("issue", "show", "ACME-1").want(0, "1 of 1 runs", "belay allowance grant ACME-1")
	u.belay("inbox").want(0, "ACME-1 has used up its allowance", "belay allowance grant")
	grant := strings.Fields(decode[[]notice.Notice](u.belay("inbox", "--json"))[0].Command)[1:]
	u.belay(grant...).want(0, "Granted ACME-1 as much again", "1 of 2 runs")
	u.belay(grant...).wantOneLine(1, "has been made already")
	u.belay("allowance", "show", "ACME-1").want(0, "of 2 runs")
	// The granted run may have ended by now, and its work then waits there.
	equal(t, "the allowance's notice is left", strings.Contains(u.belay("inbox").want(0).stdout, "allowance"), false)

	u.belay("do", "Split", "--", "sh", "-c", `belay tool create_task '{"title":"Part"}'`).want(3, "ACME-2 is held by the allowance of ACME-2")
	u.belay("issue", "show", "ACME-3").want(0, "shared with ACME-2")
}

func TestThePriceOfAModelIsShownWithItsSource(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.belay("price", "list").want(0, "belay price list --all")
	u.belay("price", "list", "gpt-5-codex").want(0, "$1.25", "shipped", "genai-prices")
	u.belay("price", "list", "mine").want(0, "mine has no price")
	u.belay("price", "add", "mine", "--input", "1", "--output", "2").want(0)
	u.belay("price", "list", "--all").want(0, "operator", "gemini-2.5-pro, input over 200000")
}

func TestAWebhookIsAddedTestedAndRotated(t *testing.T) {
	t.Parallel()
	var status atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer receiver.Close()
	u := newUser(t, "")
	u.belay("webhook", "add", "team", receiver.URL, "--format", "slack", "--kinds", "question,review").want(0, "belay_hook_")
	status.Store(http.StatusNotFound)
	u.belay("webhook", "test", "team").wantOneLine(1, "404")
	status.Store(http.StatusOK)
	u.belay("webhook", "test", "team").want(0, "reached team")
	u.belay("webhook", "deliveries", "team").want(0, "failed", "delivered")
	u.belay("webhook", "list").want(0, "slack", "question review", "delivered")
	u.belay("webhook", "edit", "team", "--kinds", "").want(0)
	equal(t, "the secret is shown",
		strings.Contains(u.belay("webhook", "show", "team").want(0, receiver.URL, "all").stdout, "belay_hook_"), false)
	u.belay("webhook", "rotate", "team").want(0, "belay_hook_")
	u.belay("webhook", "rm", "team").want(0, "Deleted")
}

func TestCostShowsAsUnpricedUntilTheOperatorGivesAPrice(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.installCodex()
	u.env = append(u.env, "OPENAI_API_KEY=sk-invented-0123456789abcdef")
	done := scripted.CallTool("finish_task", `{"disposition":"done","summary":"Done."}`)
	m := scripted.Start(t, done, scripted.Say("Done."), done, scripted.Say("Done."), scripted.Forever(scripted.CallTool("list_agents", "{}")))
	do := func() outcome { return u.belay("do", "Work", "--base-url", m.BaseURL(), "--model", "mock-model") }

	do().want(0, "unpriced (240 tokens)")
	u.belay("usage").want(0, "mock-model", "unpriced (240 tokens)", "belay price add")
	u.belay("price", "add", "mock-model", "--input", "2").wantOneLine(2, "--output")
	u.belay("price", "add", "mock-model", "--input", "2", "--output", "9").want(0)
	u.belay("price", "edit", "mock-model", "--cached-input", "0.5", "--output", "10").want(0)
	u.belay("price", "list").want(0, "$2.00", "$0.50", "$10.00")
	do().want(0)
	u.belay("run", "show", "TASK-2").want(0, "$0.00068")
	u.belay("usage", "--by", "day,project").want(0, "repo", "$0.00068 + 240 unpriced tokens")

	u.belay("budget", "add", "Rope", "--cost", "0.001").want(0)
	do().want(3, `TASK-3 is held by the budget "Rope"`, "+ 240 unpriced tokens of $0.001")
	u.belay("price", "rm", "mock-model").want(0, "Deleted")
}
