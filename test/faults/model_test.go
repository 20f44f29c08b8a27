//go:build integration && linux

package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/testenv/scripted"
)

const (
	modelKey = "sk-invented-0123456789abcdef"
	// puppetsModel is the model that the campaign's own agents ask for. Codex asks for another.
	puppetsModel = "scripted"
	// answerTokens is the output of each answer. It is above any estimate that the gateway makes for one that broke off.
	answerTokens = 1000
)

// model is the vendor behind the runs' gateways.
type model struct {
	c   *campaign
	url string
	// toFail is how many of the next calls get an error.
	toFail, failed int
	// asked counts the calls of each run of the campaign's own agents.
	asked map[string]int
}

func newModel(c *campaign) *model {
	m := &model{c: c, asked: map[string]int{}}
	script := scripted.Start(c.t, scripted.Forever(scripted.Costing(scripted.Usage{Input: 100, Output: answerTokens}, m.reply)))
	target, err := url.Parse(script.URL)
	must(c.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = quiet // killed runners hang up
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+modelKey {
			c.violated("the key", "the model was called with %q", r.Header.Get("Authorization"))
		}
		if m.failsNow() {
			http.Error(w, `{"error": {"message": "injected"}}`, http.StatusInternalServerError)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	c.t.Cleanup(front.Close)
	m.url = front.URL + "/v1"
	return m
}

func (m *model) failsNow() (fails bool) {
	m.c.update(func() {
		if fails = m.failed < m.toFail; fails {
			m.failed++
		}
	})
	return fails
}

func (m *model) reply(request *scripted.Request) scripted.Reply {
	if request.Model == puppetsModel {
		m.c.update(func() { m.asked[request.Prompt()]++ })
		return scripted.Reply{Text: "Go on."}
	}
	reply := m.c.steerCodex(request)(request)
	reply.Gate = scripted.NewGate()
	go func() { m.c.holdForAFault("answer of the model"); reply.Gate.Release() }()
	return reply
}

func failModelCall(c *campaign, _ victim) func() {
	c.update(func() { c.model.toFail++ })
	return func() { c.workUntil("a model call to fail", func() bool { return c.model.failed == c.model.toFail }) }
}

// askModel calls the model through the run's gateway.
func (a *agent) askModel() bool {
	got, alive := a.ask(order{Path: "/responses", ToModel: true, Body: fmt.Sprintf(
		`{"model": %q, "stream": true, "input": [{"type": "message", "role": "user", "content": %q}]}`, puppetsModel, a.RunID)})
	if got.Status == http.StatusOK && strings.Contains(got.Body, "response.completed") {
		a.c.update(func() { a.modelAnswers++ })
	}
	return alive
}
