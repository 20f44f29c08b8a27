package authority

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/manifest"
)

func (a *Authority) phoneTools() []tool {
	return []tool{define(spec{
		name: connection.PhoneTool, assigneeOnly: true, affectsOthers: true,
		description: "Phone the person responsible for this task, and speak its pending question. Ask with request_human_input first. " +
			"Use it when the task asks for a call, or when the answer is urgent: a call interrupts them. A question gets one call. " +
			"A confirmation or an approval is only announced. This returns once the call is placed: then end your turn, " +
			"and an answer starts you again.",
	}, a.callMyPhone)}
}

// callMyPhone makes a duplicate wait for the call in flight, whose receipt says that its outcome is unknown until it ends.
func (a *Authority) callMyPhone(ctx context.Context, c call, _ struct{}) (any, error) {
	result, err, _ := a.inFlight.Do(c.key.Scope+"\x00"+c.key.Key+"\x00"+c.key.Digest, func() (any, error) {
		return a.Phone.Call(ctx, c.actorWithKey())
	})
	return result, err
}

// offerPhone takes call_my_phone out of a run's built-in tools, unless its responsible person has opted in to a voice
// connection. If the tool stays, that connection's instructions join the offer.
func (a *Authority) offerPhone(
	ctx context.Context, companyID string, scope connection.RunScope, builtIn []manifest.ToolDefinition, outside connection.Offer,
) ([]manifest.ToolDefinition, connection.Offer, error) {
	isPhone := func(t manifest.ToolDefinition) bool { return t.Name == connection.PhoneTool }
	if !slices.ContainsFunc(builtIn, isPhone) {
		return builtIn, outside, nil
	}
	line, err := a.Access.PhoneLineOf(ctx, a.Store.Queries, companyID, scope.AgentID, scope.ResponsibleUserID)
	if line == nil {
		return slices.DeleteFunc(builtIn, isPhone), outside, err
	}
	if text := strings.TrimSpace(line.Instructions); text != "" {
		outside.Instructions = strings.TrimSpace(outside.Instructions + "\n\n# The connection " + line.Name + "\n\n" + text)
	}
	return builtIn, outside, nil
}
