package git

import (
	"errors"
	"fmt"
	"strings"
)

// Error is a git command's failure.
type Error struct {
	Status int
	// Reason is the line in which git says why, and Stderr all that it said.
	Reason, Stderr string
}

func (e *Error) Error() string { return e.Reason }

// Failure picks the reason out of what a failed git printed.
func Failure(status int, stderr string) *Error {
	stderr = WithoutCredentials(stderr)
	var reason string
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if cause, fatal := strings.CutPrefix(line, "fatal: "); fatal {
			// This one only follows the real cause, such as ssh's refusal.
			if !strings.HasPrefix(cause, "Could not read from remote") || reason == "" {
				reason = cause
			}
			break
		}
		if line != "" && !strings.HasPrefix(line, "hint:") {
			reason = strings.TrimPrefix(line, "error: ")
		}
	}
	if reason == "" {
		reason = fmt.Sprintf("git ended with status %d", status)
	}
	return &Error{Status: status, Reason: reason, Stderr: stderr}
}

// ExitedWith reports whether err is git's ending with the status, which some commands use as an answer.
func ExitedWith(err error, status int) bool {
	failure, failed := errors.AsType[*Error](err)
	return failed && failure.Status == status
}

// Explain returns all that a failed git said, on one line, where its last line would not be enough.
func Explain(err error) string {
	if failure, failed := errors.AsType[*Error](err); failed && failure.Stderr != "" {
		return strings.Join(strings.Fields(failure.Stderr), " ")
	}
	return err.Error()
}
