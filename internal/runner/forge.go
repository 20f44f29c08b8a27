package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// askForge returns how to get the credential of an issue's forge, or nil if it has none. Only the runner's own git uses it.
func (c *hubSession) askForge(issue wire.Issue) workspace.AskForge {
	if !issue.OnForge {
		return nil
	}
	return func(ctx context.Context) (wire.ForgeAccess, error) {
		reply, err := c.callWithRetry(ctx, wire.Message{ForgeRequest: &wire.ForgeRequest{IssueID: issue.ID}})
		if err != nil {
			return wire.ForgeAccess{}, err
		}
		if reply.ForgeAccess == nil {
			return wire.ForgeAccess{}, errors.New("the server did not say how to reach the forge")
		}
		return *reply.ForgeAccess, nil
	}
}

// refuseExposedKeys keeps a run that must have no secrets from starting with its model's credential in the sandbox.
func (r *run) refuseExposedKeys() error {
	for _, access := range r.models {
		if r.start.NoSecrets && access.bypass != "" {
			return fmt.Errorf("a review gets no secrets, and the agent %s needs its model's credential in the sandbox, since %s; "+
				"give the forge an agent that has an API key", r.start.Agent.Name, access.bypass)
		}
	}
	return nil
}
