package codex_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/wire"
)

// impostor is a shell script that imitates Codex up to the start of a turn. Tests use it for misbehaviour that the real
// Codex cannot be made to show.
const impostor = `
say() { printf '%s\n' "$1"; }
huge() { printf '%s' "$1"; head -c "$2" /dev/zero | tr '\0' x; say "$3"; }
finish() { say '{"method":"turn/completed","params":{"threadId":"t","turn":{"id":"u","status":"completed"}}}'; }
read -r _; say '{"id":1,"result":{"userAgent":"belay/9.9.9 (test)"}}'
read -r _
read -r _; say '{"id":2,"result":{}}'
read -r _; say '{"id":3,"result":{"data":[]}}'
read -r _; say '{"id":4,"result":{"thread":{"id":"t"}}}'
read -r _; say '{"id":5,"result":{"turn":{"id":"u"}}}'
`

func withImpostor(t *testing.T, turn string) *harness {
	return withProgram(t, []string{"/bin/sh", "-c", impostor + turn, "impostor"})
}

func TestGarbageAndHugeLinesAreSurvived(t *testing.T) {
	h := withImpostor(t, `
		say 'Welcome!'; printf '\377\000\n\n'; say '[1]'; say 'null'; say '{"id":99,"result":1}'
		say '{"method":"item/completed","params":7}'; say '{"method":"from/the/future"}'
		say '{"method":"turn/completed","params":{"threadId":"another","turn":{"status":"failed"}}}'
		huge '{"method":"item/completed","params":{"item":{"type":"agentMessage","text":"' 2000000 '"}}}'
		huge '{"method":"turn/diff/updated","params":{"diff":"' 34000000 '"}}'
		finish`)
	must(t, h.open().Turn(t.Context(), "Go."))

	if messages := h.eventsOf(wire.EventMessage); len(messages) != 1 || len(messages[0].Text) != 2_000_000 {
		t.Errorf("got %d messages, want the long one whole", len(messages))
	}
	notes := h.eventsOf(wire.EventError)
	if len(notes) != 2 || !strings.Contains(string(notes[0].Text), "Welcome!") || !strings.Contains(string(notes[1].Text), "32 MiB") {
		t.Errorf("want one note of the garbage and one of the huge line, got %+v", notes)
	}
}

func TestALostMessageThatTheTurnNeedsEndsIt(t *testing.T) {
	h := withImpostor(t, `huge '{"method":"item/tool/call","id":0,"params":{"arguments":"' 34000000 '"}}'; read -r _`)
	wantReason(t, h.open().Turn(t.Context(), "Go."), "32 MiB")
}

func TestADeathMidMessageGivesTheLastWords(t *testing.T) {
	h := withImpostor(t, `
		yes 'old noise' | head -n 20000 >&2
		printf '\033[31mpanic:\033[0m\nrope cut\n' >&2
		printf '{"method":"item/comp'; kill -9 $$`)
	session := h.open()
	err := session.Turn(t.Context(), "Go.")
	wantReason(t, err, "killed", "in the middle of a message", "panic: rope cut")
	if len(err.Error()) > 1000 {
		t.Errorf("the reason is %d bytes long", len(err.Error()))
	}
	wantReason(t, session.Turn(t.Context(), "Again."), "rope cut")
}

func TestACleanExitMidTurnIsAFailure(t *testing.T) {
	wantReason(t, withImpostor(t, `exit 0`).open().Turn(t.Context(), "Go."), "ended unexpectedly", "exit status 0")
}

func TestASettingThatCodexDoesNotKnowFailsTheStartInItsWords(t *testing.T) {
	h := withCodex(t)
	h.Agent.Command = []string{"/bin/sh", "-c", `exec "$0" "$@" -c no_such_setting=1`, h.Agent.Command[0]}
	_, err := codex.Open(t.Context(), h.Run)
	wantReason(t, err, "ended unexpectedly", "no_such_setting")
}

func TestToolCallsOverlapAndEveryRequestIsAnswered(t *testing.T) {
	h := withImpostor(t, `
		say '{"method":"item/tool/call","id":5,"params":{"callId":"a","tool":"echo"}}'
		say '{"method":"item/tool/call","id":"six","params":{"callId":"b","tool":"echo","arguments":{}}}'
		say '{"method":"attestation/generate","id":7,"params":{}}'
		head -n 3 > replies; finish`)
	var arrived sync.WaitGroup
	arrived.Add(2)
	h.CallTool = func(_ context.Context, callID, _ string, arguments []byte) provider.ToolAnswer {
		arrived.Done()
		arrived.Wait()
		return provider.ToolAnswer{Text: callID + string(arguments), OK: callID == "a"}
	}
	must(t, h.open().Turn(t.Context(), "Go."))

	replies := snapshot(t, h.Workspace)[h.Workspace+"/replies"]
	for _, want := range []string{
		`{"id":5,"result":{"success":true,"contentItems":[{"type":"inputText","text":"a{}"}]}}`,
		`{"id":"six","result":{"success":false,"contentItems":[{"type":"inputText","text":"b{}"}]}}`,
		`{"id":7,"error":{"code":-32601,`,
	} {
		if !strings.Contains(replies, want) {
			t.Errorf("no reply %s among:\n%s", want, replies)
		}
	}
}

func TestAProcessThatIgnoresAnInterruptIsStopped(t *testing.T) {
	t.Parallel()
	h := withImpostor(t, `say '{"method":"item/agentMessage/delta","params":{}}'; exec tail -f /dev/null`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h.Alive = cancel
	session := h.open()
	if err := session.Turn(ctx, "Go."); !errors.Is(err, context.Canceled) {
		t.Fatalf("Turn = %v, want context.Canceled", err)
	}
	wantReason(t, session.Turn(t.Context(), "Again."), "killed")
}
