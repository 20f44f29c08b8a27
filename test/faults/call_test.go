//go:build integration && linux

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// effect is the kind of record that a call creates, and so says where to look for it.
type effect string

const (
	noEffect     effect = ""
	aComment     effect = "comment"
	aProject     effect = "project"
	anAttachment effect = "attachment"
	anIssue      effect = "issue"
	anOrder      effect = "order"
)

// fate is the outcome of a call as its caller saw it.
type fate string

const (
	unanswered   fate = "unanswered"
	acknowledged fate = "acknowledged"
	refused      fate = "refused"
	unknown      fate = "unknown"
)

// call is one logical change or read, however often it is retried. Its mark is a unique string that serves both as its
// idempotency key and as the text of what it creates.
type call struct {
	mark   string
	effect effect
	// runID is empty for a call made by the operator.
	runID string
	// captures is true if the result is too large to return inline, and so is stored as a file.
	captures bool
	// byCodex is true if Codex makes the call, under an id of its own.
	byCodex bool

	fate  fate
	sends int
	// calm is true if no fault was active between the call's start and its answer.
	calm     bool
	artifact *artifact
}

type artifact struct {
	ArtifactID, SHA256 string
	ByteSize           int64
}

// told holds the fields of a response that the checks use.
type told struct {
	OK       *bool
	Status   any // an HTTP status, or an issue's status
	Outcome  string
	Error    string
	Code     fault.Code
	Data     *told
	Artifact *artifact
}

func (c *campaign) newCall(runID string, leaves effect) *call {
	made := &call{runID: runID, effect: leaves, fate: unanswered}
	var count int
	c.update(func() {
		count = len(c.calls)
		made.mark, c.calls = fmt.Sprint("mark-", count), append(c.calls, made)
	})
	if count > maxCallsEach*(c.faults+c.issues) {
		c.need(fmt.Errorf("%d calls have not brought the campaign to its end", count))
	}
	return made
}

// sendUntilFinal retries a call with the same idempotency key until it gets a final answer. With repeat set, it then sends the call
// once more. It returns false if the calling agent has died or its run has ended.
func (c *campaign) sendUntilFinal(made *call, repeat bool, send func() (answer, bool)) (last answer, alive bool) {
	before := look(c, func() pace { return c.pace })
	var first string
	c.need(c.poll(patience, func() error {
		c.update(func() { made.sends++ })
		if last, alive = send(); !alive {
			return nil
		}
		result, final := c.recordAnswer(made, last)
		if !final {
			return fmt.Errorf("%s (%s) is still answered with %v", made.mark, made.effect, last)
		}
		if alive = result.Code != fault.BindingNotAuthorized && result.Code != fault.Unauthorized; !alive {
			return nil
		}
		if first != "" && first != last.Body {
			c.violated("once", "%s was answered\n%.300s\nand its replay\n%.300s", made.mark, first, last.Body)
		}
		// A repeat may replace an unknown outcome or a lost response with the real result.
		if repeat && made.effect != noEffect {
			repeat = false
			if result.Error == "" {
				first = last.Body
			}
			return fmt.Errorf("%s was not replayed", made.mark)
		}
		c.update(func() { made.calm = before.healed == c.pace.faults })
		return nil
	}))
	return last, alive
}

// recordAnswer records an answer to a call. If the answer is not final, the call must be sent again.
func (c *campaign) recordAnswer(made *call, a answer) (result told, final bool) {
	if a.Status == 0 {
		return result, false
	}
	if err := json.Unmarshal([]byte(a.Body), &result); err != nil {
		c.violated("clear answers", "%s: %v in %v", made.mark, err, a)
	}
	status, code := a.Status, result.Code
	if inner, isNumber := result.Status.(float64); isNumber && result.Data != nil { // call_api carries the route's own answer
		status, code = int(inner), result.Data.Code
	}
	c.update(func() {
		if result.Error == "api_response_storage_failure" || saysDiskIsFull(a.Body) ||
			made.effect == anAttachment && status >= http.StatusInternalServerError {
			c.pace.failedWrites++
		}
	})
	if code == fault.Internal {
		c.violated("clear answers", "%s (%s) got %v", made.mark, made.effect, a)
	}
	if status >= http.StatusInternalServerError || status == http.StatusFailedDependency {
		c.note("%s (%s) is to be sent again: %d %.200s", made.mark, made.effect, a.Status, a.Body)
		return result, false
	}
	heard := acknowledged
	switch {
	case code == fault.BindingNotAuthorized || code == fault.Unauthorized:
		return result, true // an earlier attempt at this call may still have taken effect
	case status >= http.StatusBadRequest:
		heard = refused
		c.violated("clear answers", "%s (%s) was refused: %v", made.mark, made.effect, a)
	case result.Outcome == "unknown":
		heard = unknown
	case made.effect == anOrder && !strings.Contains(a.Body, "placed "+made.mark) && result.Error == "":
		c.violated("clear answers", "%s got an answer that is not the shop's: %v", made.mark, a)
	}
	c.update(func() {
		c.pace.answers++
		if made.fate != acknowledged {
			made.fate, made.artifact = heard, result.Artifact
		}
	})
	return result, true
}
