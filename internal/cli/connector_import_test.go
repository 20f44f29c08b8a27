package cli

import (
	"strings"
	"testing"
)

func TestOnlyStillNamesAFileThatCannotBeRead(t *testing.T) {
	const reason = "a.json:3: it is not JSON"
	results := []imported{{Name: "a.json", File: "a.json", Outcome: importFailed, Reason: reason}, {Name: "docs", Line: 2}}
	if _, err := chooseImports(results, []string{"wiki"}); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("for an unknown name: %v", err)
	}
	if got, err := chooseImports(results, []string{"docs"}); err != nil || got[0].Outcome != importSkipped || got[0].Reason != reason {
		t.Errorf("got %+v, %v", got, err)
	}
}
