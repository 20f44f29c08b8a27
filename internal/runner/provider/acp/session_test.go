package acp

import (
	"errors"
	"testing"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
)

func TestOnlyALimitOfTheVendorsIsAQuotaRefusal(t *testing.T) {
	for _, test := range []struct {
		code    int
		message string
		want    bool
	}{
		{429, "Slow down", true},
		{-32603, `{"status":"RESOURCE_EXHAUSTED"}`, true},
		{-32603, "You exceeded your current quota", true},
		{500, "Rate limit exceeded", true},
		{403, "This API requires a quota project", false},
		{-32603, "write notes.md: Disk quota exceeded", false},
		{-32603, "cannot read rate_limit.go", false},
	} {
		err := new(session).explain(&stdio.Error{Code: test.code, Message: test.message})
		if _, got := errors.AsType[*provider.QuotaError](err); got != test.want {
			t.Errorf("%d %q is a quota refusal: %t, want %t", test.code, test.message, got, test.want)
		}
	}
}
