package git

import (
	"errors"
	"fmt"
	"strings"
)

// Error is a git command's failure.
type Error struct {
	Status int
	// Reason is the line of git's output that explains the failure. Stderr is the full output.
	Reason, Stderr string
}

func (e *Error) Error() string { return e.Reason }

// Failure builds an Error from the exit status and stderr of a failed git command. It removes credentials from URLs.
func Failure(status int, stderr string) *Error {
	stderr = WithoutCredentials(stderr)
	var reason string
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if cause, fatal := strings.CutPrefix(line, "fatal: "); fatal {
			// Git prints this generic line after the real cause, such as an ssh error, so prefer the earlier line.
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

// ExitedWith reports whether err is a git failure with the given exit status. Some commands return their result that way.
func ExitedWith(err error, status int) bool {
	failure, failed := errors.AsType[*Error](err)
	return failed && failure.Status == status
}

// Explain returns a failed git command's full stderr on one line, for cases where Reason alone is not enough.
func Explain(err error) string {
	if failure, failed := errors.AsType[*Error](err); failed && failure.Stderr != "" {
		return strings.Join(strings.Fields(failure.Stderr), " ")
	}
	return err.Error()
}
