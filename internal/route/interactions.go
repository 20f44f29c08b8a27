package route

import "github.com/belay/belay/internal/control/issue"

// Questions and confirmations that wait for a person.
var (
	ListPendingInteractions = List[issue.Interaction](company + "/interactions")
	ListInteractions        = List[issue.Interaction]("/api/issues/{id}/interactions")
	CreateInteraction       = Post[issue.InteractionDraft, issue.Interaction]("/api/issues/{id}/interactions")
	GetInteraction          = Get[issue.Interaction]("/api/issues/{id}/interactions/{interactionId}")
	AnswerInteraction       = Post[issue.Answers, issue.Interaction]("/api/issues/{id}/interactions/{interactionId}/respond")
	AcceptInteraction       = Post[*issue.Remark, issue.Interaction]("/api/issues/{id}/interactions/{interactionId}/accept")
	RejectInteraction       = Post[*issue.Remark, issue.Interaction]("/api/issues/{id}/interactions/{interactionId}/reject")
	CancelInteraction       = Post[*issue.Remark, issue.Interaction]("/api/issues/{id}/interactions/{interactionId}/cancel")
)
