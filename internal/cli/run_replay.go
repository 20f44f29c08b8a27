package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) runReplay() *cobra.Command {
	var terms run.ReplayTerms
	var skillAt string
	command := &cobra.Command{
		Use: "replay RUN", Short: "Run the same task, base commit and context again, and compare", Args: exactly("RUN"),
		Long: "Run the same task, base commit and context again, each trial as a new issue on its own branch. " +
			"The project's check is the verdict. Exits with 1 if a trial fails.",
		RunE: a.onRun(func(ctx context.Context, s *session, original run.Run) error {
			switch key, version, pinned := strings.Cut(skillAt, "@"); {
			case terms.Repeat < 1 || terms.Repeat > 50:
				return fault.New(fault.Usage, "--repeat must be from 1 to 50")
			case pinned && (key == "" || version == ""):
				return fault.New(fault.Usage, "--skill takes KEY@VERSION, as in testing@2, or KEY alone for its newest version")
			case pinned:
				terms.Skill = &skill.Assignment{Key: key, VersionID: &version}
			case key != "":
				terms.Skill = &skill.Assignment{Key: key}
			}
			replay, err := client.Send(ctx, s.Client, route.ReplayRun.At(original.ID), terms)
			if err != nil {
				return err
			}
			if len(replay.Withheld) > 0 {
				a.err.styled(yellow, "The agent goes without %s, since this replay is not --live.", strings.Join(replay.Withheld, ", "))
			}
			if replay, err = s.awaitReplay(ctx, replay); err != nil {
				return err
			}
			if a.json {
				if err := a.out.json(replay); err != nil {
					return err
				}
				return replayVerdict(ctx, replay)
			}
			a.printReplay(replay)
			return replayVerdict(ctx, replay)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&terms.Model, "model", "", "use another model")
	flags.StringVar(&skillAt, "skill", "", "use a skill at `KEY@VERSION`; KEY alone means its newest")
	flags.BoolVar(&terms.NoAPITools, "no-api-tools", false, "go without search_api, call_api and hire_agent")
	flags.IntVar(&terms.Repeat, "repeat", 1, "how many trials")
	flags.BoolVar(&terms.Control, "control", false, "pair each trial with a fresh one that goes without the variation")
	flags.BoolVar(&terms.Live, "live", false, "let the trials change other issues and outside services")
	command.MarkFlagsMutuallyExclusive("model", "skill", "no-api-tools")
	return command
}

// awaitReplay waits for every trial. If interrupt is cancelled, it cancels the trials and waits for them to stop.
func (s *session) awaitReplay(interrupt context.Context, replay run.Replay) (run.Replay, error) {
	ctx := context.WithoutCancel(interrupt)
	trials := slices.SortedFunc(slices.Values(slices.Concat(replay.Controls, replay.Trials)), func(a, b run.Summary) int {
		return cmp.Compare(a.ID, b.ID)
	})
	defer context.AfterFunc(interrupt, func() {
		s.app.err.styled(yellow, "Stopping the trials.")
		for _, trial := range slices.Backward(trials) {
			// If this fails, following the run fails too, and reports the error.
			_, _ = client.Call(ctx, s.Client, route.CancelRun.At(trial.ID))
		}
	})()
	s.app.err.styled(dim, "Replaying %s. Follow a trial with `belay run logs -f %s`.",
		replay.Original.IssueIdentifier, trials[0].IssueIdentifier)
	for i, trial := range trials {
		ended, err := s.Follow(ctx, trial.ID, func(run.Event) {})
		if err != nil {
			return replay, err
		}
		s.app.err.styled(dim, "%d of %d: %s",
			i+1, len(trials), strings.TrimSpace(oneLine(ended.IssueIdentifier+" "+string(ended.Status)+" "+ptr.Value(ended.Reason))))
	}
	return client.Call(ctx, s.Client, route.GetReplay.At(replay.ID))
}

func (a *app) printReplay(replay run.Replay) {
	rows := [][]string{{"", "ISSUE", "VERDICT", "STATUS", "TOOK", "TOKENS", "COST", "TOOL CALLS", "BRANCH"}}
	add := func(label string, s run.Summary) {
		rows = append(rows, []string{
			label, s.IssueIdentifier, s.Verdict, string(s.Status), took(s.Run), strconv.FormatInt(s.Usage.InputTokens+s.Usage.OutputTokens, 10),
			cmp.Or(s.InWords(), "-"), callsOf(s, ""), ptr.Value(s.Branch),
		})
	}
	add("original", replay.Original)
	for i, trial := range replay.Trials {
		if replay.Control {
			add(fmt.Sprintf("control %d", i+1), replay.Controls[i])
		}
		add(fmt.Sprintf("trial %d", i+1), trial)
	}
	a.out.table(rows)
	a.out.styled(bold, "\n%s", replay.InWords())
	a.out.line("See what differed: belay run diff %s %s", replay.Original.ID, replay.Trials[0].IssueIdentifier)
}

func replayVerdict(ctx context.Context, replay run.Replay) error {
	if slices.ContainsFunc(replay.Trials, func(trial run.Summary) bool { return trial.Verdict == run.VerdictFailed }) {
		return cmp.Or(ctx.Err(), errors.New("a trial failed; read why with `belay run logs ISSUE`"))
	}
	return ctx.Err()
}
