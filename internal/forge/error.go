package forge

import (
	"errors"
	"time"
)

// Cause is why a request failed.
type Cause string

// The causes of a failure. After any but Unavailable, a write has not happened.
const (
	// Unauthorized means that the credential is wrong, expired or revoked.
	Unauthorized Cause = "unauthorized"
	// Forbidden means that the account or its token lacks a permission.
	Forbidden Cause = "forbidden"
	// NotFound is also the answer for what the account may not see.
	NotFound    Cause = "not_found"
	RateLimited Cause = "rate_limited"
	Exists      Cause = "exists"
	// Refused means that the forge does not take the request as it is.
	Refused Cause = "refused"
	Edited  Cause = "edited"
	// Unavailable means that no usable answer came, so a write may or may not have happened.
	Unavailable Cause = "unavailable"
)

// Error is a request's failure. Its Message has the forge's own words, on one line, and no credential.
type Error struct {
	Cause   Cause
	Message string
	// RetryAt is set for RateLimited.
	RetryAt time.Time
}

func (e *Error) Error() string { return e.Message }

// Is reports whether err is an *Error with that cause.
func Is(err error, cause Cause) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Cause == cause
}

// IsRefusal reports whether the forge has answered that it did not make a write.
func IsRefusal(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Cause != Unavailable
}
