package route

import (
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/issue"
)

// Several attempts at one issue, and evaluations of a change to an agent.
var (
	StartAttempts = Post[eval.AttemptsDraft, eval.Attempts]("/api/issues/{id}/attempts")
	GetAttempts   = Get[eval.Attempts]("/api/issues/{id}/attempts")
	PickAttempt   = Post[eval.PickRequest, issue.Issue]("/api/issues/{id}/pick")

	CreateEvaluation = Post[eval.EvaluationDraft, eval.Evaluation](company + "/evaluations")
	ListEvaluations  = List[eval.Evaluation](company + "/evaluations")
	GetEvaluation    = Get[eval.Evaluation]("/api/evaluations/{id}")
	StartEvaluation  = Post[None, eval.Evaluation]("/api/evaluations/{id}/start")
	StopEvaluation   = Post[None, eval.Evaluation]("/api/evaluations/{id}/stop")
)
