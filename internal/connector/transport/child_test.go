package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

func TestAThousandConcurrentCallsUseOneChild(t *testing.T) {
	l, p := local(t, "mcp")
	var callers sync.WaitGroup
	for caller := range 10 {
		callers.Go(func() {
			for n := range 100 {
				l.equal(l.say("echo", fmt.Sprintf("{\n\"%d\": %d}", caller, n)), fmt.Sprintf(`{"%d":%d}`, caller, n))
			}
		})
	}
	callers.Wait()
	l.equal(p.launches.Load(), 1)
}

func TestEachOwnerHasAChildAndNewSettingsRestartIt(t *testing.T) {
	l, p := local(t, "mcp")
	first, old, other := l.say("pid", ""), p.last.Load(), l
	other.route.Owner = "pat"
	second := other.say("pid", "")
	l.route.Settings = map[string]string{"KEY": "new"}
	third := l.say("pid", "")
	_ = old.Wait()
	l.equal([]bool{alive(first), alive(second), alive(third), second == third}, []bool{false, true, true, false})
}

func TestOddToolsAreKeptRawOrLeftOutWithAWarning(t *testing.T) {
	l, _ := local(t, "mcp")
	catalog := l.catalog()
	var tools []string
	for _, tool := range catalog.Tools {
		tools = append(tools, fmt.Sprintf("{%s %s %s %s}", tool.Name, tool.Description, tool.InputSchema, tool.Risk))
	}
	l.equal(tools,
		`[{echo  {"type":"object"} read} {ü ber/1  {"maximum":9007199254740993} destructive} {any  true destructive}]`)
	l.equal(len(catalog.Warnings), 4)
}

func TestTheCatalogIsTheSameUntilItMayHaveChanged(t *testing.T) {
	l, _ := local(t, "mcp")
	for name, change := range map[string]func(){
		"an announcement": func() { l.say("change", "") },
		"a restart":       func() { _, _ = l.try("exit", "") },
		"a fresh listing": func() { _, _ = l.Catalog(t.Context(), l.route, true) },
		"its age":         func() { l.slots[slotKey{"c", "", ""}].current.listed.Load().at = time.Now().Add(-5 * time.Minute) },
	} {
		before := l.catalog()
		l.say("echo", "")
		if l.catalog() != before {
			t.Errorf("it changed before %s", name)
		}
		change()
		if l.catalog() == before {
			t.Errorf("it outlived %s", name)
		}
	}
}

func TestACrashRestartsTheChildWithBackOff(t *testing.T) {
	l, p := local(t, "mcp")
	l.timing.backOff, l.timing.maxBackOff = time.Hour, 3*time.Hour
	crash := func() { l.fails(fault.ConnectionUnavailable, maybeSent, "no licence")(l.try("exit", "")) }
	crash()
	crash()
	for _, wait := range []string{"1h0m0s", "2h0m0s", "3h0m0s"} {
		launches := p.launches.Load()
		l.fails(fault.ConnectionUnavailable, neverSent, "no licence; the next start is in "+wait)(l.try("echo", ""))
		l.equal(p.launches.Load(), launches)
		l.slots[slotKey{"c", "", ""}].notBefore = time.Now()
		crash()
	}
	if _, err := l.Catalog(t.Context(), l.route, true); err != nil {
		t.Fatal(err)
	}
	// A successful call resets the count of crashes.
	l.say("echo", "")
	crash()
	l.equal(l.say("echo", ""), "{}")
}

func TestAStartThatFailsSaysWhyAndSendsNothing(t *testing.T) {
	l, _ := local(t, "crash")
	l.fails(fault.ConnectionUnavailable, neverSent, "no licence")(l.try("echo", ""))
	l, _ = local(t, "mute")
	l.timing.start = 200 * time.Millisecond
	l.fails(fault.ConnectionTimeout, neverSent, "200ms")(l.try("echo", ""))
	l, _ = local(t, "endless")
	l.fails(fault.ConnectionProtocol, neverSent, "does not end")(l.try("echo", ""))
	l, p := local(t, "mcp")
	p.before = func() error { return fault.New(fault.InstallationDrift, "repair it") }
	for range 3 {
		l.fails(fault.InstallationDrift, neverSent, "repair it")(l.try("echo", ""))
	}
}

func TestAChildThatMisbehavesFailsItsCallAndIsReplaced(t *testing.T) {
	for tool, mention := range map[string]string{"flood": "flooding", "huge": "32 MiB"} {
		l, _ := local(t, "mcp")
		l.fails(fault.ConnectionProtocol, maybeSent, mention)(l.try(tool, ""))
		l.equal(l.say("echo", ""), "{}")
	}
}

func TestAChildThatHangsIsFoundOutByAPing(t *testing.T) {
	l, p := local(t, "mcp")
	l.timing.pingTimeout = 50 * time.Millisecond
	l.catalog()
	hasty := l
	hasty.route.Timeout = 300 * time.Millisecond
	l.fails(fault.ConnectionTimeout, maybeSent, "300ms")(hasty.try("freeze", ""))
	_ = p.last.Load().Wait()
	l.equal(l.say("echo", ""), "{}")

	l, p = local(t, "mcp")
	l.timing.pingEvery, l.timing.pingTimeout = 50*time.Millisecond, 500*time.Millisecond
	pid := l.say("lastly freeze", "")
	_ = p.last.Load().Wait()
	l.equal(alive(pid), false)
}

func TestAnIdleChildIsStoppedButABusyOneIsNot(t *testing.T) {
	l, p := local(t, "mcp")
	l.idle = time.Millisecond
	pid, outcome := l.hold(t.Context())
	other := l
	other.route.Owner = "pat"
	other.say("pid", "")
	_ = p.last.Load().Wait()
	l.equal(l.say("pid", ""), pid)
	l.say("free", "")
	l.equal(l.text(outcome()), "freed")
}

func TestACancelledCallIsCancelledInTheChild(t *testing.T) {
	l, _ := local(t, "mcp")
	ctx, cancel := context.WithCancel(t.Context())
	_, outcome := l.hold(ctx)
	cancel()
	l.fails(fault.ConnectionUnavailable, maybeSent, "cancelled")(outcome())
	// The cancellation is sent asynchronously, so a later call can reach the connector before it.
	for tries := 0; l.say("cancelled", "") != "true"; tries++ {
		if tries == 100 {
			t.Fatal("the child was not told")
		}
	}
	l.fails(fault.ConnectionUnavailable, neverSent, "cancelled")(l.Call(ctx, l.route, connector.Call{Tool: "exit"}))
}

func TestAnUpgradeDrainsTheOldChild(t *testing.T) {
	l, p := local(t, "mcp")
	pid, outcome := l.hold(t.Context())
	old, oldSession, upgraded := p.last.Load(), l.slots[slotKey{"c", "", ""}].current, l
	upgraded.route.Generation++
	l.equal(upgraded.say("pid", "") == pid, false)
	l.fails(fault.ConnectionUnavailable, neverSent, "changed")(l.try("pid", ""))
	l.text(oldSession.service.call(t.Context(), l.route, connector.Call{Tool: "free"}))
	l.equal(l.text(outcome()), "freed")
	_ = old.Wait()
	l.equal(alive(pid), false)
}

func TestALateStartCannotReviveARemovedRoute(t *testing.T) {
	l, p := local(t, "mcp")
	p.before = func() error { l.Retire("c", 2); return nil }
	l.fails(fault.ConnectionUnavailable, neverSent, "removed")(l.try("pid", ""))
	if late := p.last.Load(); late != nil {
		_ = late.Wait()
	}
	l.fails(fault.ConnectionUnavailable, neverSent, "removed")(l.Catalog(t.Context(), l.route, true))
	l.equal(p.launches.Load(), 1)
}

func TestNoChildOutlivesClose(t *testing.T) {
	l, _ := local(t, "mcp")
	draining, outcome := l.hold(t.Context())
	l.route.Generation++
	frozen := l.say("lastly freeze", "")
	l.Close()
	l.equal([]bool{alive(draining), alive(frozen)}, []bool{false, false})
	l.fails(fault.ConnectionUnavailable, maybeSent, "shutting down")(outcome())
	l.fails(fault.ConnectionUnavailable, neverSent, "shutting down")(l.try("pid", ""))
}

func TestALogReachesACallOnlyIfItIsAlone(t *testing.T) {
	l, _ := local(t, "mcp")
	talk := func() (heard []string) {
		l.text(l.Call(t.Context(), l.route, connector.Call{Tool: "talk", Notify: func(method string, _ json.RawMessage) {
			heard = append(heard, method)
		}}))
		return heard
	}
	l.equal(talk(), []string{noteLog, noteProgress})
	_, outcome := l.hold(t.Context())
	l.equal(talk(), []string{noteProgress})
	l.say("free", "")
	l.text(outcome())
}

func TestAServersRequestIsRefusedAndItsErrorIsAResult(t *testing.T) {
	l, _ := local(t, "stateless")
	l.equal(l.say("echo", ""), "{}2026-07-28")
	l.equal(l.say("ask", ""), -32601)
	result, err := l.try("unknown", "")
	l.equal([]any{result.OK, l.text(result, err)}, "[false no such tool (JSON-RPC error -32602)]")
}
