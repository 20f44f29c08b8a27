//go:build integration

package providers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/testenv/scripted"
)

// spending is a run of two replies, whose input tokens come to total.
func spending(total int64, lastWords string) []scripted.Step {
	usage := scripted.Usage{Input: total / 2, Output: 10}
	return []scripted.Step{scripted.Costing(usage, finishing()[0]), scripted.Costing(usage, scripted.Say(lastWords))}
}

// followUp has the agent run again, and checks what it remembers and what the run is charged.
func (m *team) followUp(n int, status, remembered, lastWords string) ended {
	m.t.Helper()
	m.llm.Append(spending(400, lastWords)...)
	m.comment("Go on.")
	run := m.run(n, "succeeded")
	run.Has(M{"usage.inputTokens": 400, "usage.outputTokens": 20})
	wantIn(m.t, "the status", run.text("status"), status)
	if remembered != "" {
		wantIn(m.t, "the request", m.lastRequest().Text(), remembered)
	} else {
		wantNotIn(m.t, "the request", m.lastRequest().Text(), "-WORDS")
	}
	return run
}

func TestAThreadIsResumedWhileItsContextIsUnchangedAndEachRunPaysItsOwnPart(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newTeam(t, k, spending(500, "FIRST-WORDS")...)
		m.assign(nil)
		first := m.run(1, "succeeded")
		first.Has(M{"usage.inputTokens": 500})
		wantIn(t, "the status", first.text("status"), "starting a new thread")

		m.Restart()
		second := m.followUp(2, "resuming", "FIRST-WORDS", "SECOND-WORDS")
		wantNotIn(t, "the resumed run's messages", second.text("message"), "FIRST-WORDS")

		m.Patch("/api/issues/ACME-1", M{"workMode": "ask"}).OK()
		m.followUp(3, "starting a new thread", "", "ASKED-WORDS")
		m.Patch("/api/issues/ACME-1", M{"workMode": "standard"}).OK()
		m.followUp(4, "resuming", "SECOND-WORDS", "FOURTH-WORDS")
		wantNotIn(t, "the request", m.lastRequest().Text(), "ASKED-WORDS")

		m.instruct("NEW-RULE")
		fresh := m.followUp(5, "starting a new thread: the context", "", "FIFTH-WORDS")
		wantIn(t, "the request", m.lastRequest().Text(), "NEW-RULE")
		if got, want := second.Int("usage.reportedCostMicros"), fresh.Int("usage.reportedCostMicros"); got != want {
			t.Errorf("the resumed run cost %d, and the same tokens in a new thread %d", got, want)
		}
	})
}

func TestAThreadThatCannotBeResumedGivesWayToANewOne(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		m := newTeam(t, k, spending(500, "FIRST-WORDS")...)
		m.assign(nil)
		m.run(1, "succeeded")
		for path := range snapshot(t, m.Config.Home.Path("homes")) {
			if filepath.Ext(path) == ".jsonl" {
				must(t, os.WriteFile(path, []byte("\x00 damaged"), 0o600))
			}
		}
		m.followUp(2, "could not be resumed", "", "SECOND-WORDS")
		if left, _ := filepath.Glob(m.Config.Home.Path("homes") + "/*/*.aside"); len(left) > 0 {
			t.Errorf("the old thread is still there: %s", left)
		}
	})
}

func TestAThreadOutlivesAFaultThatANewOneMeetsToo(t *testing.T) {
	each(t, []kind{codex, claude}, func(t *testing.T, k kind) {
		const failOncePerFault = `for f in "$HOME"/fault*; do if [ -s "$f" ]; then : > "$f"; exit 1; fi; done`
		m := newTeamBehind(t, k, failOncePerFault, scripted.Shell(`echo > "$HOME/fault1"; echo > "$HOME/fault2"`))
		m.llm.Append(append(spending(500, "FIRST-WORDS"), spending(400, "THIRD-WORDS")...)...)
		m.assign(nil)
		m.run(1, "succeeded")
		m.comment("Go on.")

		wantIn(t, "the status", m.run(2, "failed").text("status"), "could not be resumed", "the earlier one is kept")

		retry := m.run(3, "succeeded")
		retry.Has(M{"usage.inputTokens": 400})
		wantIn(t, "the status", retry.text("status"), "resuming")
		wantIn(t, "the request", m.lastRequest().Text(), "FIRST-WORDS")
	})
}

func TestAThreadAndItsTotalsOutliveAKilledProvider(t *testing.T) {
	each(t, vendors, func(t *testing.T, k kind) {
		// The wrapper script execs the program, so the pid that it saves is the program's.
		m := newTeamBehind(t, k, `echo $$ > "$HOME/pid"`, spending(500, "FIRST-WORDS")...)
		m.assign(nil)
		m.run(1, "succeeded")
		m.llm.Append(scripted.Shell("true"), scripted.Shell(`read pid < "$HOME/pid"; kill -9 "$pid"; sleep 60`))
		m.llm.Append(spending(400, "THIRD-WORDS")...)
		m.comment("Go on.")

		killed := m.run(2, "failed")
		retry := m.run(3, "succeeded")

		wantIn(t, "the reason", killed.Text("reason"), "ended unexpectedly")
		wantIn(t, "the status", retry.text("status"), "resuming")
		wantIn(t, "the request", m.lastRequest().Text(), "FIRST-WORDS")
		// The tokens of the reply that triggered the kill may be charged to either run, or be lost with the process.
		if a, b := killed.Int("usage.inputTokens"), retry.Int("usage.inputTokens"); a < 100 || b < 400 || a+b > 600 {
			t.Errorf("of 200 and 400 tokens, the runs are charged %d and %d", a, b)
		}
	})
}
