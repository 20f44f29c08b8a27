package proof

import (
	"context"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/pin"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
)

// Attest returns a signed attestation of how a run produced its final commit: the context, provider, check and receipts.
func (s *Service) Attest(ctx context.Context, actor control.Actor, runID string) (none attest.Envelope, err error) {
	r, err := s.Runs.Get(ctx, actor, runID)
	if err != nil {
		return none, err
	}
	if err := requireCommit(r); err != nil {
		return none, err
	}
	pinned, err := s.Runs.Context(ctx, actor, r.ID)
	if err != nil {
		return none, err
	}
	if err := pin.CheckDigests(pinned, ptr.Value(r.ContextDigest)); err != nil {
		return none, fault.New(fault.Conflict, "nothing was signed, because %v; run `belay verify`", err)
	}
	task, err := s.Runs.Task(ctx, actor, r.ID)
	if err != nil {
		return none, err
	}
	predicate := attest.Predicate{
		Run: attest.Run{
			ID: r.ID, CompanyID: r.CompanyID, AgentID: r.AgentID, Issue: r.IssueIdentifier,
			Status: r.Status, StartedAt: r.StartedAt, EndedAt: r.EndedAt,
		},
		BaseCommit: ptr.Value(r.BaseCommit), PromptDigest: manifest.Digest([]byte(task.Text)), Sandbox: r.Sandbox, Network: r.Network,
		RepositoryConfig: r.RepositoryConfig,
		Context:          attest.Context{Digest: pinned.AggregateDigest, Parts: pinned.Aggregate()},
		Provider:         attest.Provider{Name: string(r.Provider), Version: r.ProviderVersion, Model: r.Model},
	}
	if r.Check != nil {
		predicate.Check = &attest.Check{Command: task.Check, Passed: r.Check.Passed, OutputDigest: manifest.Digest([]byte(r.Check.Output))}
	}
	if predicate.Receipts, err = s.receiptsOf(ctx, actor, r.ID); err != nil {
		return none, err
	}
	key, err := s.key(ctx)
	if err != nil {
		return none, err
	}
	return key.SignAttestation(ctx, attest.Attestation{Branch: ptr.Value(r.Branch), Commit: *r.HeadCommit, Predicate: predicate})
}

func requireCommit(r run.Run) error {
	switch {
	case r.Live():
		return fault.New(fault.Conflict, "the run is still %s, so it has no final commit; wait for it with `belay run logs -f %s`",
			r.Status, r.ID)
	case r.HeadCommit == nil:
		return fault.New(fault.Conflict,
			"the run left no commit to attest: it had no repository, or ended before its work was saved; see `belay run show %s`", r.ID)
	case *r.HeadCommit == ptr.Value(r.BaseCommit):
		return fault.New(fault.Conflict,
			"the run made no commit, since it changed nothing; attest the run that did, from `belay run list --issue %s`", r.IssueIdentifier)
	}
	return nil
}

// receiptsOf counts and digests a run's receipts in the form that the API lists them. It leaves out their results: the API
// omits large ones, so a client could not recompute a digest that included them.
func (s *Service) receiptsOf(ctx context.Context, actor control.Actor, runID string) (attest.Receipts, error) {
	all := []run.Receipt{}
	for request := (control.PageRequest{Limit: control.MaxPageSize}); ; {
		page, err := s.Runs.Receipts(ctx, actor, runID, request)
		if err != nil {
			return attest.Receipts{}, err
		}
		for _, receipt := range page.Items {
			receipt.Result = nil
			all = append(all, receipt)
		}
		request.Cursor = page.Next
		if page.Next == "" {
			digest, err := manifest.DigestOf(all)
			return attest.Receipts{Count: len(all), Digest: digest}, err
		}
	}
}
