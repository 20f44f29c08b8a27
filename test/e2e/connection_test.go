//go:build integration

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const shopAPI = `openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get: {operationId: getOrder, summary: Get an order, responses: {"200": {description: ok}}}
    put: {operationId: placeOrder, summary: Place an order, responses: {"200": {description: ok}}}
    delete: {operationId: dropOrder, summary: Drop an order, responses: {"200": {description: ok}}}
`

func TestARESTServiceIsConnectedGrantedApprovedAndReviewedFromTheTerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Method+" "+r.URL.Path+" for "+r.Header.Get("Authorization"))
	}))
	defer shop.Close()
	u.belay("connection", "add", "shop", "--url", shop.URL+"/v1", "--openapi", u.write(u.path("shop.yaml"), shopAPI)).
		want(0, "healthy, with 3 tools")
	login := u.command(binary, "connection", "login", "shop")
	login.Stdin = strings.NewReader("invented-shop-key\n")
	must(t, login.Run())
	u.belay("agent", "add", "dev", "--", "sh", "-c", `belay tool shop__getOrder '{"id":"7"}'; belay tool shop__dropOrder '{"id":"7"}' || :`).
		want(0)
	u.belay("agent", "grant", "dev", "shop").want(0, "include")
	u.belay("agent", "grant", "dev", "shop", "plase*", "--exclude").want(0, `No tool of shop fits "plase*"`)

	u.belay("do", "Tidy up", "--agent", "dev").want(3, "GET /v1/orders/7 for Bearer [masked]", "a person must approve")
	approval := decode[[]struct{ ID string }](u.belay("approval", "list", "--json"))[0].ID
	u.belay("approval", "show", approval).want(0, "shop__dropOrder", `{"id":"7"}`)
	u.belay("approval", "approve", approval).want(0)
	for len(decode[[]struct{}](u.belay("run", "list", "--json"))) < 2 {
		continue
	}
	u.belay("run", "logs", "-f", "TASK-1").want(0, "DELETE /v1/orders/7")

	u.belay("connection", "edit", "shop", "--openapi",
		u.write(u.path("shop.yaml"), strings.Replace(shopAPI, "Get an order", "Get any order", 1))).want(0, "belay connection review shop")
	review := u.belay("connection", "review", "shop").want(0, "-Get an order", "+Get any order")
	u.belay("connection", "review", "shop", "--accept", "other").wantOneLine(1, "read them again")
	u.belay("connection", "review", "shop", "--accept", regexp.MustCompile(`--accept (\w+)`).FindStringSubmatch(review.stdout)[1]).
		want(0, "Accepted 1 tools")
	u.belay("agent", "revoke", "dev", "shop", "plase*").wantOneLine(1, "no such grant")
	u.belay("agent", "revoke", "dev", "shop", "plase*", "--exclude").want(0)
	u.belay("agent", "revoke", "dev", "shop").want(0, "No grants")
}

func TestAServerKilledDuringAnOutsideMutationNeverSendsItAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "")
	var orders atomic.Int64
	arrived := make(chan struct{}, 8)
	shop := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		orders.Add(1)
		arrived <- struct{}{}
		<-r.Context().Done()
	}))
	defer shop.Close()
	f.belay("agent", "pause", "dev").want(0)
	f.belay("connection", "add", "shop", "--url", shop.URL, "--openapi", f.write(f.path("shop.yaml"), shopAPI)).want(0)
	answer := f.path("shared", "answer")
	must(t, syscall.Mkfifo(answer, 0o600))
	f.belay("agent", "add", "buyer", "--write", answer, "--", "sh", "-c", `belay tool shop__placeOrder '{"id":"7"}' >"$0"`, answer).want(0)
	f.belay("agent", "grant", "buyer", "shop").want(0)
	f.belay("issue", "add", "Buy", "--agent", "buyer").want(0)
	f.runner("far")
	pipe, err := os.Open(answer)
	must(t, err)
	defer pipe.Close()

	<-arrived
	kill(t, f.server)
	f.serve()
	told, err := io.ReadAll(pipe)
	must(t, err)
	if !strings.Contains(string(told), "api_outcome_unknown") || orders.Load() != 1 {
		t.Errorf("after %d orders the agent was told %s", orders.Load(), told)
	}
}
