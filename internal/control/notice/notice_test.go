package notice

import (
	"testing"
)

func TestAnyNoticeButAQuestionOrAnApprovalCanBeDismissed(t *testing.T) {
	for want, kinds := range map[bool][]Kind{
		false: {Question, Approval},
		true:  {Review, Blocked, ChainStopped, BudgetWarning, BudgetStop, AllowanceStop, Undelivered, NoRunner, Quarantine},
	} {
		for _, kind := range kinds {
			if got := kind.dismissible(); got != want {
				t.Errorf("%s: dismissible = %t, want %t", kind, got, want)
			}
		}
	}
}
