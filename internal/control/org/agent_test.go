package org

import (
	"encoding/json"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
)

func TestOnlyTheOperatorSeesTheTextOfAnAgentsVariables(t *testing.T) {
	agent := Agent{Settings: Settings{Env: map[string]EnvValue{"A": {Text: "hunter2"}, "B": {Secret: "KEY"}}}}
	const hidden = `{"A":"[hidden]","B":{"secret":"KEY"}}`
	for _, c := range []struct {
		actor control.Actor
		want  string
	}{
		{control.Actor{Type: control.ActorUser, Role: enum.UserOwner}, hidden},
		{control.Actor{Type: control.ActorAgent}, hidden},
		// The operator is last, to show that hiding did not change the agent itself.
		{control.Actor{Operator: true}, `{"A":"hunter2","B":{"secret":"KEY"}}`},
	} {
		if got, err := json.Marshal(agent.redactedFor(c.actor).Env); err != nil || string(got) != c.want {
			t.Errorf("%+v sees %s, %v; want %s", c.actor, got, err, c.want)
		}
	}
}
