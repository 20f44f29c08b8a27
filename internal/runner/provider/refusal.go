package provider

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/wire"
)

// statusOverloaded is Anthropic's own HTTP status.
const statusOverloaded = 529

// ErrTooLong is returned for a turn that exceeded the model's context window.
var ErrTooLong = errors.New("the task outgrew the model's context window: split it, or shorten the agent's instructions")

// QuotaError says that the model's vendor refuses more work for now.
type QuotaError struct {
	Cause   wire.Refusal
	Message string
	// ResetAt is zero if the vendor did not say.
	ResetAt time.Time
}

func (e *QuotaError) Error() string { return e.Message }

// OutOfQuota builds a QuotaError from the vendor's message, which must be on one line.
func OutOfQuota(message string, resetAt time.Time) *QuotaError {
	// JSON cannot hold a year after 9999, which a time in milliseconds gives if it is read as seconds.
	if year := resetAt.Year(); year < 1 || year >= 9999 {
		resetAt = time.Time{}
	}
	return &QuotaError{Message: "the model's vendor refuses more work for now: " + message, ResetAt: resetAt}
}

// Overloaded is like OutOfQuota, for a vendor that has too much to do.
func Overloaded(message string) *QuotaError {
	return &QuotaError{Cause: wire.Overloaded, Message: "the model's vendor is overloaded: " + message}
}

// NoCredit is like OutOfQuota, for an account that a person must pay into.
func NoCredit(message string) *QuotaError {
	return &QuotaError{Cause: wire.NoCredit, Message: "the account with the model's vendor has no credit: " + message}
}

// Mentions reports whether a vendor's message has one of the phrases, which are in lower case.
func Mentions(message string, phrases ...string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// LacksCredit recognizes the vendors' refusals for an empty account, whose statuses are also those of other errors.
func LacksCredit(status int, message string) bool {
	return status == http.StatusPaymentRequired || Mentions(message, "credit balance is too low", "insufficient_quota",
		"credits are depleted", "insufficient credits", "insufficient balance", "out of credits")
}

// IsOverload recognizes the vendors' refusals for having too much to do.
func IsOverload(status int, message string) bool {
	return status == statusOverloaded || status == http.StatusServiceUnavailable ||
		Mentions(message, "overloaded_error", "is overloaded", "are overloaded", "server_is_overloaded", "is at capacity", "high demand")
}
