package enum

// TrialKind says what a trial is part of. It is also the wake reason of the trial's run.
type TrialKind string

// The kinds of trial.
const (
	TrialReplay     TrialKind = "replay"
	TrialAttempt    TrialKind = "attempt"
	TrialEvaluation TrialKind = "evaluation"
)

// AttemptsStatus is how far the attempts at an issue are.
type AttemptsStatus string

// The statuses of an issue's attempts.
const (
	AttemptsRunning AttemptsStatus = "running"
	AttemptsEnded   AttemptsStatus = "ended"
	AttemptsPicked  AttemptsStatus = "picked"
)

// EvaluationStatus is how far an evaluation is.
type EvaluationStatus string

// The statuses of an evaluation. A ready or a paused one waits for a person, and a held one for room in a budget. A failed one has
// found no task.
const (
	EvaluationPreparing EvaluationStatus = "preparing"
	EvaluationReady     EvaluationStatus = "ready"
	EvaluationRunning   EvaluationStatus = "running"
	EvaluationHeld      EvaluationStatus = "held"
	EvaluationPaused    EvaluationStatus = "paused"
	EvaluationFinished  EvaluationStatus = "finished"
	EvaluationFailed    EvaluationStatus = "failed"
)
