package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

// safeReceivePack is the receive-pack command for a push to a local repository. It overrides the settings that would
// let the push change the user's working tree or repack their repository.
const safeReceivePack = "git -c receive.denyCurrentBranch=refuse -c receive.denyDeleteCurrent=refuse -c receive.autogc=false receive-pack"

var refusedAsBehind = regexp.MustCompile(`^\[rejected\] \((fetch first|non-fast-forward|stale info)\)`)

// Delivery is the outcome of Deliver. It is empty for a plain folder.
type Delivery struct {
	Head string
	// State is one of wire's delivery states.
	State wire.Delivery
	// Reason says why the branch was not pushed, and where the work is.
	Reason string
	// Problem is a message for the agent. It is set if the agent can fix the cause.
	Problem string
}

// Deliver pushes the committed work to the repository, as long as lease is valid. It force-pushes only over commits
// that agents made or that are already merged. Work that cannot be pushed stays in the workspace and the mirror.
func (w *Workspace) Deliver(ctx context.Context, lease *proc.Lease) Delivery {
	if w.Repository == nil || w.spec.Throwaway {
		return Delivery{}
	}
	b, retry := w.branch, "; then run `belay issue deliver "+w.spec.Issue.Identifier+"`"
	if w.heldBack {
		return Delivery{Head: b.local, State: wire.DeliveryPending, Reason: b.name + " was held back. The work is in " + w.Dir}
	}
	if leaked, err := w.holdsSecret(ctx); err != nil {
		return w.undelivered(wire.DeliveryPending, err.Error(), "")
	} else if leaked {
		return w.undelivered(wire.DeliveryPending, "a commit holds a secret; have a follow-up run rewrite it", secretProblem)
	}
	commit, replaces := b.local, false
	switch decideDelivery(w.deliveryState(ctx)) {
	case sendNothing:
		return Delivery{Head: b.local, State: wire.DeliveryEmpty}
	case holdDiverged:
		return w.diverged()
	case holdUnfinished:
		return w.undelivered(wire.DeliveryPending, "it would replace delivered work by unfinished work; have a follow-up run finish it", "")
	case deleteBranch:
		commit, replaces = "", true
	case replaceBranch:
		replaces = true
	case advanceBranch:
	}
	refusal, err := w.send(ctx, lease, commit, replaces)
	behind := refusedAsBehind.MatchString(refusal)
	switch {
	case err == nil && commit == "":
		return Delivery{Head: b.local, State: wire.DeliveryEmpty}
	case err == nil, behind && b.local == b.published: // behind: a person added commits, and this run has nothing new
		return Delivery{Head: b.local, State: wire.DeliveryPushed}
	case behind:
		return w.diverged()
	case commit == "" && b.remote == b.merged:
		return Delivery{Head: b.local, State: wire.DeliveryEmpty} // the sweep deletes the merged branch later
	case strings.Contains(refusal, "checked out"), strings.Contains(refusal, "current branch"):
		return w.undelivered(wire.DeliveryPending, "it is checked out in the repository; switch to another branch there"+retry, "")
	case errors.Is(err, proc.ErrLeaseEnded):
		return w.undelivered(wire.DeliveryPending, "the run's lease ended; the next run delivers it", "")
	case refusal != "":
		return w.undelivered(wire.DeliveryPending, "the repository answered "+refusal+"; remove the cause"+retry, "")
	default:
		return w.undelivered(wire.DeliveryPending, err.Error()+"; remove the cause"+retry, "")
	}
}

// deliveryState is the input of decideDelivery.
type deliveryState struct {
	// empty means that the work changes nothing.
	empty bool
	// pushed means that the branch exists in the repository.
	pushed bool
	// contained means that the work includes the pushed tip, so a push is a fast-forward.
	contained bool
	// merged means that the pushed branch is merged into the target.
	merged bool
	// agentsOwn means that agents made all the commits that a force-push or a deletion would drop.
	agentsOwn bool
	// finished means that the agent has reported the work as done.
	finished bool
	// hasProblems means that committing the work reported problems.
	hasProblems bool
}

type deliveryAction int

const (
	sendNothing deliveryAction = iota
	advanceBranch
	replaceBranch
	deleteBranch
	holdDiverged
	holdUnfinished
)

// decideDelivery chooses what to do with the repository's branch. Pushed commits are dropped only if they are merged,
// or if agents made them and the finished work no longer includes them.
func decideDelivery(s deliveryState) deliveryAction {
	mayDrop := s.merged || s.agentsOwn && s.finished
	switch {
	case !s.pushed && s.empty:
		return sendNothing
	case s.empty && mayDrop && (s.merged || !s.hasProblems):
		return deleteBranch
	case !s.pushed || s.contained:
		return advanceBranch
	case mayDrop && !s.empty:
		return replaceBranch
	case s.agentsOwn:
		return holdUnfinished
	}
	return holdDiverged
}

func (w *Workspace) deliveryState(ctx context.Context) deliveryState {
	m, b := w.mirror, w.branch
	s := deliveryState{pushed: b.remote != "", finished: w.finished, hasProblems: len(w.Problems) > 0}
	s.empty = b.local == b.base || m.Contains(ctx, b.target, b.local) ||
		m.Tree(ctx, b.local) == m.Tree(ctx, m.ForkPoint(ctx, b.base, b.target, b.local))
	s.contained = m.Contains(ctx, b.local, b.remote)
	s.merged = s.pushed && b.remote == b.merged
	if s.pushed && (s.empty || !s.contained) {
		staying := []string{b.base, b.target}
		if !s.empty {
			staying = append(staying, b.local)
		}
		s.agentsOwn = b.remote == b.published && m.onlyAgents(ctx, b.remote, staying...)
	}
	return s
}

// onlyAgents reports whether agents committed every commit that is reachable from tip but not from others.
func (m *mirror) onlyAgents(ctx context.Context, tip string, others ...string) bool {
	committers, err := m.Input(ctx, git.Revisions([]string{tip}, others),
		"rev-list", "--no-commit-header", "--format=%ce", "--ignore-missing", "--stdin")
	for committer := range strings.Lines(committers) {
		if strings.TrimSpace(committer) != wire.AgentEmail {
			return false
		}
	}
	return err == nil
}

// send moves the repository's branch to commit, or deletes it, with the LFS objects that the commits need.
func (w *Workspace) send(ctx context.Context, lease *proc.Lease, commit string, replaces bool) (refusal string, err error) {
	m, b := w.mirror, w.branch
	if m.sourceIsForge() {
		if err := m.signIn(ctx, w.spec.Forge); err != nil {
			return "", err
		}
	}
	if commit != "" && exists(string(m.lfsStore())) {
		objects, err := w.unpushedObjects(ctx)
		if err != nil {
			return "", err
		}
		oids, err := m.lfsObjectsIn(ctx, objects)
		if err == nil {
			err = w.sendLFS(ctx, lease, oids)
		}
		if err != nil {
			return "", fmt.Errorf("send its Git LFS files: %w", err)
		}
	}
	var expected string
	if replaces {
		expected = b.remote
	}
	if m.hiddenTip != nil {
		expected = *m.hiddenTip
	}
	if refusal, err = m.push(ctx, lease, b.name, commit, expected); err != nil {
		return refusal, err
	}
	w.branch.remote, w.branch.published, m.hiddenTip = commit, commit, nil
	// An error is ignored, because the next run's fetch finds the pushed tip anyway.
	_ = m.locked(ctx, func() error { return m.setRefs(ctx, map[string]string{publishedRefs + b.name: commit}) })
	return "", nil
}

// push fast-forwards a branch of the source to commit. If expected is set, it force-pushes instead, or deletes the
// branch if commit is empty, provided that the branch is still at expected. refusal is git's summary of a rejected
// push.
func (m *mirror) push(ctx context.Context, lease *proc.Lease, name, commit, expected string) (refusal string, err error) {
	ref, args := "refs/heads/"+name, []string{"push", "--porcelain"}
	if m.source.onThisMachine() {
		args = append(args, "--receive-pack="+safeReceivePack)
	}
	if expected != "" {
		args = append(args, "--force-with-lease="+ref+":"+expected)
	}
	repo, to := m.sourceAccess()
	if m.sourceIsForge() && isIssueBranch(name) {
		to = m.forge.PushURL
	}
	push := func(held *os.File, _ string) error {
		repo.Lock = held
		report, err := transfer(ctx, repo, lease, append(args, "--", to, commit+":"+ref)...)
		refusal = refusalIn(report)
		return err
	}
	if !m.source.isPath() {
		err = push(nil, "")
		return refusal, err
	}
	locks := []string{filepath.Join(m.source.gitDir, ref+".lock")}
	if commit == "" {
		locks = append(locks, filepath.Join(m.source.gitDir, "packed-refs.lock"))
	}
	err = git.GuardedWrite(ctx, filepath.Join(m.source.gitDir, git.PushMarker), commit, locks, push)
	return refusal, err
}

func (w *Workspace) diverged() Delivery {
	return w.undelivered(wire.DeliveryConflict, "someone else has added commits to it; a follow-up run merges them",
		fmt.Sprintf("Someone else has added commits to %[1]s, so it cannot be replaced. Make sure that your branch contains origin/%[1]s, "+
			"by merging it if need be.", w.branch.name))
}

func (w *Workspace) undelivered(state wire.Delivery, why, problem string) Delivery {
	reason := fmt.Sprintf("%s was not pushed: %s. The work is on that branch in %s", w.branch.name, why, w.mirror.Dir)
	return Delivery{Head: w.branch.local, State: state, Reason: reason, Problem: problem}
}

// refusalIn finds the summary of a refused ref in the output of git push --porcelain.
func refusalIn(report string) string {
	for line := range strings.Lines(report) {
		if fields := strings.Split(strings.TrimSpace(line), "\t"); len(fields) == 3 && fields[0] == "!" {
			return fields[2]
		}
	}
	return ""
}
