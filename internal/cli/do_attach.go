package cli

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

// issueCreator sends the request that creates an issue.
type issueCreator func(context.Context, issue.Draft) (issue.Issue, error)

// createIssue creates a task's issue. If the task has files, the issue gets its agent only once they are attached, and is deleted
// if one fails. Ctrl-C interrupts no request that may start a run, since that run has to be found and cancelled.
func (s *session) createIssue(ctx context.Context, create issueCreator, draft issue.Draft, paths []string) (issue.Issue, error) {
	uninterrupted := context.WithoutCancel(ctx)
	if len(paths) == 0 {
		return create(uninterrupted, draft)
	}
	var assign issue.Patch
	assign.AssigneeAgentID, draft.AssigneeAgentID = draft.AssigneeAgentID, jsonx.Clearable{}
	created, err := create(uninterrupted, draft)
	if err != nil {
		return created, err
	}
	if err := s.attachAll(ctx, created.ID, paths); err != nil {
		_, undone := client.Call(uninterrupted, s.Client, route.DeleteIssue.At(created.ID))
		return issue.Issue{}, errors.Join(err, undone)
	}
	if assign.AssigneeAgentID.Value == nil {
		return created, nil
	}
	return client.Send(uninterrupted, s.Client, route.UpdateIssue.At(created.ID), assign)
}

// attachAll attaches the files to an issue. If one fails, it removes the others again.
func (s *session) attachAll(ctx context.Context, issueID string, paths []string) error {
	var attached []asset.Attachment
	for _, path := range paths {
		added, err := uploadFile(ctx, s, path, "", route.Attach, issueID)
		if err == nil {
			attached = append(attached, added)
			continue
		}
		for _, earlier := range attached {
			_, undone := client.Call(context.WithoutCancel(ctx), s.Client, route.DeleteAttachment.At(earlier.ID))
			err = errors.Join(err, undone)
		}
		return err
	}
	return nil
}
