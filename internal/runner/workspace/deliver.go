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

// carefulReceiver overrides the settings with which a push would change the user's files or repack their repository.
const carefulReceiver = "git -c receive.denyCurrentBranch=refuse -c receive.denyDeleteCurrent=refuse -c receive.autogc=false receive-pack"

var refusedAsBehind = regexp.MustCompile(`^\[rejected\] \((fetch first|non-fast-forward|stale info)\)`)

// Delivery is the fate of a branch. It is empty for a plain folder.
type Delivery struct {
	Head string
	// State is one of wire's delivery states.
	State string
	// Reason says why the branch was not pushed, and where the work is.
	Reason string
	// Problem is set if the agent can remove that cause.
	Problem string
}

// Deliver pushes the committed work to the repository, only while lease holds. It replaces commits only if they are
// all the agent's own. What it cannot push stays in the workspace and the mirror.
func (w *Workspace) Deliver(ctx context.Context, lease *proc.Lease) Delivery {
	if w.Repository == nil || w.spec.Throwaway {
		return Delivery{}
	}
	b, retry := w.branch, "; then run `belay issue deliver "+w.spec.Issue.Identifier+"`"
	if w.held {
		return Delivery{Head: b.kept, State: wire.DeliveryPending, Reason: b.name + " was held back. The work is in " + w.Dir}
	}
	if leaked, err := w.holdsSecret(ctx); err != nil {
		return w.undelivered(wire.DeliveryPending, err.Error(), "")
	} else if leaked {
		return w.undelivered(wire.DeliveryPending, "a commit holds a secret; have a follow-up run rewrite it", secretProblem)
	}
	replaces := b.remote != "" && !w.mirror.Contains(ctx, b.kept, b.remote)
	empty := w.isEmpty(ctx)
	if empty && b.remote == "" {
		return Delivery{Head: b.kept, State: wire.DeliveryEmpty}
	}
	if empty && len(w.Problems) > 0 && b.remote != b.merged {
		return w.undelivered(wire.DeliveryPending, "it would lose the work that was delivered before", "")
	}
	commit := b.kept
	if empty && w.mayReplace(ctx, b.base) {
		commit, replaces = "", true
	} else if replaces && !w.mayReplace(ctx, b.kept) {
		return w.diverged()
	}

	refusal, err := w.send(ctx, lease, commit, replaces)
	behind := refusedAsBehind.MatchString(refusal)
	switch {
	case err == nil && commit == "":
		return Delivery{Head: b.kept, State: wire.DeliveryEmpty}
	case err == nil, behind && b.kept == b.published: // or a person moved the branch on, and this run has nothing to add
		return Delivery{Head: b.kept, State: wire.DeliveryPushed}
	case behind:
		return w.diverged()
	case commit == "" && b.remote == b.merged:
		return Delivery{Head: b.kept, State: wire.DeliveryEmpty} // the merged branch is freed later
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

// isEmpty reports whether the branch has nothing of its own.
func (w *Workspace) isEmpty(ctx context.Context) bool {
	m, b := w.mirror, w.branch
	if b.kept == b.base {
		return true
	}
	return m.Tree(ctx, b.kept) == m.Tree(ctx, m.ForkPoint(ctx, b.base, b.target, b.kept)) || m.Contains(ctx, b.target, b.kept)
}

// mayReplace reports whether the repository's branch may become commit, which lacks some of its commits.
func (w *Workspace) mayReplace(ctx context.Context, commit string) bool {
	b := w.branch
	return b.remote == b.merged || b.remote == b.published && w.mirror.onlyAgents(ctx, b.remote, commit, b.base, b.target)
}

// onlyAgents reports whether agents made all of tip's commits that the others lack.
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
	if refusal, err = m.push(ctx, lease, b.name, commit, expected); err != nil {
		return refusal, err
	}
	w.branch.remote, w.branch.published = commit, commit
	// If this is not recorded, the next run finds it out by fetching.
	_ = m.locked(ctx, func() error { return m.setRefs(ctx, map[string]string{publishedRefs + b.name: commit}) })
	return "", nil
}

// push moves a branch of the source forward to commit. With expected, it replaces or deletes the branch if that is still its tip.
func (m *mirror) push(ctx context.Context, lease *proc.Lease, name, commit, expected string) (refusal string, err error) {
	ref, args := "refs/heads/"+name, []string{"push", "--porcelain"}
	if m.source.onThisMachine() {
		args = append(args, "--receive-pack="+carefulReceiver)
	}
	if expected != "" {
		args = append(args, "--force-with-lease="+ref+":"+expected)
	}
	push := func(held *os.File, _ string) error {
		repo := m.Repo
		repo.Lock = held
		report, err := transfer(ctx, repo, lease, append(args, "--", m.source.location, commit+":"+ref)...)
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
	err = git.GuardedWrite(ctx, m.source.gitDir, commit, locks, push)
	return refusal, err
}

func (w *Workspace) diverged() Delivery {
	return w.undelivered(wire.DeliveryConflict, "someone else has added commits to it; a follow-up run merges them",
		fmt.Sprintf("Someone else has added commits to %[1]s, so it cannot be replaced. Make sure that your branch contains origin/%[1]s, "+
			"by merging it if need be.", w.branch.name))
}

func (w *Workspace) undelivered(state, why, problem string) Delivery {
	reason := fmt.Sprintf("%s was not pushed: %s. The work is on that branch in %s", w.branch.name, why, w.mirror.Dir)
	return Delivery{Head: w.branch.kept, State: state, Reason: reason, Problem: problem}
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
