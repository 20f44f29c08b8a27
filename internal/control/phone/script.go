package phone

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/voice"
)

// The ways in which a call that takes answers ends.
const (
	sayRecorded = "Thank you. Your answer is recorded. Goodbye."
	sayResolved = "This question has been dealt with meanwhile, so nothing more is needed. Thank you, and goodbye."
	sayGivingUp = "No answer was recorded. The question is still in your Belay inbox. Goodbye."
)

// introduction says who calls and why. asked is nil for an approval.
func introduction(on db.Issue, asked *issue.Interaction) []string {
	lines := []string{"This is Belay, calling about " + on.Identifier, on.Title}
	if asked == nil {
		return append(lines, "An agent is waiting for an approval")
	}
	return append(lines, "An agent asks:", asked.Payload.Title, asked.Payload.Prompt)
}

// announcement is the whole of a call that takes no answer.
func announcement(on db.Issue, asked *issue.Interaction) voice.Script {
	lines := introduction(on, asked)
	if asked == nil || asked.Kind != issue.KindQuestions {
		return voice.Script{Say: append(lines, "This cannot be decided by phone", "Please decide in your Belay inbox. Goodbye")}
	}
	// Many questions are announced without their options, which would leave too little room for each.
	const maxQuestionsWithOptions = 3
	for _, q := range asked.Payload.Questions {
		lines = append(lines, q.Prompt)
		if len(asked.Payload.Questions) <= maxQuestionsWithOptions {
			lines = append(lines, optionLines(q, nil)...)
		}
	}
	return voice.Script{Say: append(lines, "Please answer in your Belay inbox. Goodbye")}
}

// script returns what the call says in this state. action is where the person's next input is posted.
func (p progress) script(questions []issue.Question, action string) voice.Script {
	if p.Farewell != "" {
		return voice.Script{Say: []string{p.Farewell}}
	}
	var script voice.Script
	if p.Misses > 0 {
		script.Say = []string{"Sorry, I did not get that"}
	}
	q := questions[len(p.Confirmed)]
	if p.Heard != nil {
		// The answer is outside the Gather, so that no key confirms it before it has been heard.
		script.Say = append(script.Say, readBack(q, *p.Heard)...)
		script.Gather = &voice.Gather{Prompt: []string{"Press 1 to confirm, or 2 to answer again"}, Action: action, OneKey: true}
		return script
	}
	var prompt []string
	if len(questions) > 1 {
		prompt = []string{fmt.Sprintf("Question %d of %d", len(p.Confirmed)+1, len(questions))}
	}
	how, oneKey := howToAnswer(q)
	prompt = slices.Concat(prompt, []string{q.Prompt}, optionLines(q, nil), []string{how})
	if !q.Required {
		prompt = append(prompt, "To skip this question, press 0")
	}
	script.Gather = &voice.Gather{Prompt: prompt, Action: action, Speech: true, OneKey: oneKey}
	return script
}

func howToAnswer(q issue.Question) (how string, oneKey bool) {
	switch multi, many := q.SelectionMode == issue.SelectMulti, len(q.Options) > maxOneKeyOptions; {
	case len(q.Options) == 0:
		return "Say your answer", true
	case multi && many:
		return "Press each number, with star between them, then the pound key. Or say your answer", false
	case multi:
		return "Press each number that applies, then the pound key. Or say your answer", false
	case many:
		return "Press its number, then the pound key. Or say your answer", false
	default:
		return "Press its number, or say your answer", true
	}
}

// optionLines names the options with these ids, or all of them if ids is nil.
func optionLines(q issue.Question, ids []string) (lines []string) {
	for i, option := range q.Options {
		if ids == nil || slices.Contains(ids, option.ID) {
			lines = append(lines, fmt.Sprintf("Option %d: %s", i+1, option.Label))
		}
	}
	return lines
}

func readBack(q issue.Question, heard issue.Answer) []string {
	switch {
	case len(heard.OptionIDs) > 0:
		return append([]string{"You chose:"}, optionLines(q, heard.OptionIDs)...)
	case heard.Text != "":
		return []string{"You said:", heard.Text}
	default:
		return []string{"You chose to skip this question"}
	}
}
