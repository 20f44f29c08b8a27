package pull

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// hasWorkToSend reports whether the issue's branch should be on the forge. What a stopped run has left waits until a person asks.
func (w *work) hasWorkToSend(ctx context.Context) (bool, error) {
	if w.issue.HeadCommit == nil || w.issue.Merged != "" || w.issue.Status == enum.IssueCancelled {
		return false, nil
	}
	last, err := w.service.Store.GetLastStandardRun(ctx, w.IssueID)
	return last.Status != enum.RunCancelled || w.Push.AskedFor == *w.issue.HeadCommit, err
}

// choosePlace decides which repository the pull request is for and which gets its branch, and returns the first.
func (w *work) choosePlace(ctx context.Context) (forge.Repository, error) {
	if w.ForgeID == nil {
		at, err := w.service.placeFor(ctx, w.issue)
		if err == nil {
			err = w.record(ctx, func() { w.ForgeID, w.Repository = &at.forge.ID, at.repo.String() })
		}
		if err != nil {
			return forge.Repository{}, err
		}
	}
	if err := w.connect(ctx); err != nil {
		return forge.Repository{}, err
	}
	repository, err := w.followRename(ctx)
	if err != nil || w.Push.Branch != "" {
		return repository, err
	}
	var fork string
	if !repository.CanPush {
		forked, err := w.client.Fork(ctx, repository.Repo)
		if err != nil {
			return repository, fmt.Errorf("%s cannot write to %s, and has no fork: %w", w.login, repository.Repo, err)
		}
		fork = forked.String()
	}
	return repository, w.record(ctx, func() { w.Push.Fork = fork })
}

// push sends the issue's head to the forge. It returns the tip of the branch there if someone else's commits are in the way.
func (w *work) push(ctx context.Context, defaultBase string) (foreign string, err error) {
	head := *w.issue.HeadCommit
	job := wire.PublishJob{Head: head, DefaultBase: defaultBase, Opened: w.Number != 0}
	published, err := w.service.Review.Publish(ctx, w.IssueID, job)
	if err != nil || published.Foreign != "" {
		return published.Foreign, err
	}
	return "", w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		w.Push.Branch, w.Push.Base, w.Description.Template = published.Branch, published.Base, published.Template
		if w.Push.Head == head {
			return nil
		}
		w.Push.Before, w.Push.Head = w.Push.Head, head
		details := written{Repository: w.headRepo().String(), As: w.login, Commit: head}
		return audit.RecordAction(ctx, tx, control.System, w.subject(), "forge.pushed", details)
	})
}

// open pushes the branch and opens its pull request, or takes over the one that is open for that branch.
func (w *work) open(ctx context.Context) error {
	repository, err := w.choosePlace(ctx)
	if err != nil {
		return err
	}
	if foreign, err := w.push(ctx, repository.DefaultBranch); err != nil {
		return err
	} else if foreign != "" {
		return fault.New(fault.Conflict, "someone else has pushed to %s on the forge; have a follow-up run merge that", w.Push.Branch)
	}
	draft, reported, err := w.draftPull(ctx)
	if err != nil {
		return err
	}
	facts, err := w.facts(ctx)
	if err != nil {
		return err
	}
	opened, err := w.once(ctx, write{
		action: "pull_request_opened", id: w.ID, subject: w.subject(), find: w.findOpened,
		send: func(ctx context.Context, marker string) (posted, error) {
			// This is recorded only for a request that is sent, since a pull request that is found has what an earlier one said.
			if err := w.record(ctx, func() {
				w.ReportedRunID, w.Description.Sent, w.Description.Draft = reported, digestOf(draft.Body), draft.Draft
				w.Description.Revised = false
			}); err != nil {
				return posted{}, err
			}
			draft.Body = marker + "\n" + paragraphs(draft.Body, facts)
			pull, err := w.client.OpenPull(ctx, w.repo, draft)
			if forge.Is(err, forge.Exists) {
				pull, err = w.client.FindPull(ctx, w.repo, draft.Head, draft.Base)
			}
			return posted{ID: pull.Number, URL: pull.URL}, err
		},
	})
	if err != nil {
		return err
	}
	return w.record(ctx, func() { w.Number = opened.ID })
}

// findOpened also finds a pull request that has been merged or closed since.
func (w *work) findOpened(ctx context.Context, marker string, since time.Time) (*posted, error) {
	updated, err := w.client.Updated(ctx, w.repo, since)
	for _, item := range updated {
		if item.IsPull && strings.HasPrefix(item.Body, marker) {
			return &posted{ID: item.Number, URL: item.URL}, nil
		}
	}
	return nil, err
}

// send brings an open pull request up to date with an issue that has no run. The branch goes first, since the rest speaks of it.
func (w *work) send(ctx context.Context, pull forge.Pull) error {
	ready, err := w.hasWorkToSend(ctx)
	if err != nil {
		return err
	}
	if ready && *w.issue.HeadCommit != w.Push.Head {
		foreign, err := w.push(ctx, pull.Base)
		if err != nil {
			return err
		}
		if foreign != "" {
			return w.wakeForForeignCommits(ctx, foreign)
		}
	}
	if ptr.Value(w.issue.HeadCommit) == w.Push.Head {
		if err := w.sendProof(ctx); err != nil {
			return err
		}
	}
	if err := w.sendAnswers(ctx); err != nil {
		return err
	}
	return w.sendDescription(ctx)
}

// editPull sends a patch that was worked out from the pull request as it is now. After a lost answer, the next patch lacks what was done.
func (w *work) editPull(ctx context.Context, pull forge.Pull, patch forge.PullPatch) error {
	if patch == (forge.PullPatch{}) {
		return nil
	}
	_, err := w.once(ctx, write{
		action: "pull_request_edited", id: fmt.Sprint(w.ID, " ", w.Revision, " ", digestOf(jsonx.Encode(patch))), subject: w.subject(),
		send: func(ctx context.Context, _ string) (posted, error) {
			return posted{URL: pull.URL}, w.client.EditPull(ctx, w.repo, w.Number, patch)
		},
		find: func(context.Context, string, time.Time) (*posted, error) { return nil, nil },
	})
	return err
}

// draftPull returns the pull request to open, without its facts, and the id of the last run whose summary it has.
func (w *work) draftPull(ctx context.Context) (draft forge.PullDraft, reported string, err error) {
	summary, reported, err := w.summaries(ctx)
	return forge.PullDraft{
		Text: forge.Text{Title: inertLine(cmp.Or(w.Description.Title, w.issue.Title)), Body: w.describe(summary)},
		Head: forge.Branch{Repo: w.headRepo(), Name: w.Push.Branch}, Base: w.Push.Base, Draft: w.issue.Status != enum.IssueDone,
	}, reported, err
}

// placeFor returns the repository that an issue's pull request is for: the one that it came from, or else its project's.
func (s *Service) placeFor(ctx context.Context, on db.Issue) (place, error) {
	source, err := newestLink(ctx, s.Store.Queries, on.ID, issue.LinkSource)
	if err != nil {
		return place{}, err
	}
	if source.ForgeID != nil {
		row, err := s.Store.GetForge(ctx, *source.ForgeID)
		return place{row, source.baseRepo()}, err
	}
	places, err := s.locate(ctx, on.ProjectID, ptr.Value(on.TargetBranch))
	if err != nil {
		return place{}, err
	}
	return places[0], nil
}
