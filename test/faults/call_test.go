//go:build integration && linux

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// effect is where a call leaves its mark.
type effect string

const (
	noEffect     effect = ""
	aComment     effect = "comment"
	aProject     effect = "project"
	anAttachment effect = "attachment"
	anIssue      effect = "issue"
	anOrder      effect = "order"
)

// fate is what the caller was told.
type fate string

const (
	unanswered   fate = "unanswered"
	acknowledged fate = "acknowledged"
	refused      fate = "refused"
	unknown      fate = "unknown"
)

// call is one intended change or read, however often it is sent. Its mark is its key, and the text of its effect.
type call struct {
	mark   string
	effect effect
	// runID is empty for the person's.
	runID string
	// captures is true if its result is too large to show.
	captures bool

	fate  fate
	sends int
	// calm is true if it was answered with no fault under way since it began.
	calm     bool
	artifact *artifact
}

type artifact struct {
	ArtifactID, SHA256 string
	ByteSize           int64
}

// told is what matters in any answer.
type told struct {
	OK       *bool
	Status   any // a number, or an issue's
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

// insist sends a call under its one key until it has a final answer, and with repeat once more after that.
// It returns false if the caller has died, or its run is over.
func (c *campaign) insist(made *call, repeat bool, send func() (answer, bool)) (last answer, alive bool) {
	before := look(c, func() pace { return c.pace })
	var first string
	c.need(c.poll(patience, func() error {
		c.update(func() { made.sends++ })
		if last, alive = send(); !alive {
			return nil
		}
		result, final := c.hear(made, last)
		if !final {
			return fmt.Errorf("%s (%s) is still answered with %v", made.mark, made.effect, last)
		}
		if alive = result.Code != fault.BindingNotAuthorized && result.Code != fault.Unauthorized; !alive {
			return nil
		}
		if first != "" && first != last.Body {
			c.violated("once", "%s was answered\n%.300s\nand its replay\n%.300s", made.mark, first, last.Body)
		}
		// An unknown outcome and a lost response may yet be put right.
		if repeat && made.effect != noEffect {
			if repeat = false; result.Error == "" {
				first = last.Body
			}
			return fmt.Errorf("%s was not replayed", made.mark)
		}
		c.update(func() { made.calm = before.healed == c.pace.faults })
		return nil
	}))
	return last, alive
}

// hear books an answer. One that is not final asks for the same call again.
func (c *campaign) hear(made *call, a answer) (result told, final bool) {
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
		if result.Error == "api_response_storage_failure" || made.effect == anAttachment && status >= http.StatusInternalServerError {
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
		return result, true // which says nothing of an earlier copy
	case status >= http.StatusBadRequest:
		heard = refused
		c.violated("clear answers", "%s (%s) was refused: %v", made.mark, made.effect, a)
	case result.Outcome == "unknown":
		heard = unknown
	case made.effect == anOrder && !strings.Contains(a.Body, "placed "+made.mark) && result.Error == "":
		c.violated("clear answers", "%s got an answer that is not the shop's: %v", made.mark, a)
	}
	c.update(func() {
		if c.pace.answers++; made.fate != acknowledged {
			made.fate, made.artifact = heard, result.Artifact
		}
	})
	return result, true
}
