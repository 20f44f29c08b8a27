package issue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
)

// maxPayloadBytes keeps a question, with its answer, small enough for a tool's result and for a prompt.
const maxPayloadBytes = 16 << 10

// Payload is what a person is asked.
type Payload struct {
	Version   int        `json:"version,omitempty" minimum:"1" maximum:"1"`
	Title     string     `json:"title,omitempty" maxLength:"500" doc:"What it is about. For a confirmation, what is to be confirmed"`
	Prompt    string     `json:"prompt,omitempty" doc:"More to read, in Markdown"`
	Questions []Question `json:"questions,omitempty" maxItems:"20" doc:"None for a confirmation"`
}

// SelectionMode says how many of a question's options may be chosen.
type SelectionMode string

// The values of SelectionMode.
const (
	SelectSingle SelectionMode = "single"
	SelectMulti  SelectionMode = "multi"
)

// Question is a single question. A person answers it by choosing options, by writing text, or both.
type Question struct {
	ID            string        `json:"id" minLength:"1" maxLength:"100" doc:"Your name for it, which the answer repeats"`
	Prompt        string        `json:"prompt" minLength:"1"`
	SelectionMode SelectionMode `json:"selectionMode,omitempty" enum:"single,multi" doc:"single by default"`
	Required      bool          `json:"required,omitempty"`
	Options       []Option      `json:"options,omitempty" maxItems:"20" doc:"Leave out for an answer in free text"`
}

// Option is one possible answer.
type Option struct {
	ID    string `json:"id" minLength:"1" maxLength:"100"`
	Label string `json:"label" minLength:"1" maxLength:"500"`
}

// Answer answers one question.
type Answer struct {
	QuestionID string   `json:"questionId"`
	OptionIDs  []string `json:"optionIds,omitempty" uniqueItems:"true" maxItems:"20"`
	Text       string   `json:"text,omitempty" maxLength:"8000"`
}

// Answers is a person's response to questions.
type Answers struct {
	Answers []Answer `json:"answers" maxItems:"20"`
}

// Remark is an optional reason that a person gives with a decision.
type Remark struct {
	Reason string `json:"reason,omitempty" maxLength:"8000"`
}

// Resolution is a person's response to an interaction: answers, a reason, or both.
type Resolution struct {
	Answers []Answer `json:"answers,omitempty"`
	Remark
}

// normalize validates the payload for the kind of interaction, and fills in its defaults.
func (p *Payload) normalize(kind string) error {
	p.Version = 1
	switch {
	case kind == KindQuestions && len(p.Questions) == 0:
		return fault.New(fault.Invalid, "payload.questions is empty; ask at least one, or use the kind %s", KindConfirmation)
	case kind == KindConfirmation && (len(p.Questions) > 0 || strings.TrimSpace(p.Title+p.Prompt) == ""):
		return fault.New(fault.Invalid, "payload: a confirmation has a title or a prompt, and no questions")
	case len(jsonx.Encode(p)) > maxPayloadBytes:
		return fault.New(fault.TooLarge, "payload is over the limit of 16 KiB; put the background in a document")
	}
	for i := range p.Questions {
		q := &p.Questions[i]
		q.SelectionMode = cmp.Or(q.SelectionMode, SelectSingle)
		if p.index(q.ID) != i {
			return fault.New(fault.Invalid, "payload.questions[%d].id repeats an earlier one", i)
		}
		for j, option := range q.Options {
			if q.index(option.ID) != j {
				return fault.New(fault.Invalid, "payload.questions[%d].options[%d].id repeats an earlier one", i, j)
			}
		}
	}
	return nil
}

func (p *Payload) index(questionID string) int {
	return slices.IndexFunc(p.Questions, func(q Question) bool { return q.ID == questionID })
}

func (q *Question) index(optionID string) int {
	return slices.IndexFunc(q.Options, func(o Option) bool { return o.ID == optionID })
}

func (p *Payload) check(answers []Answer) error {
	seen, answered := map[string]bool{}, map[string]bool{}
	for i, answer := range answers {
		at := p.index(answer.QuestionID)
		if at < 0 || seen[answer.QuestionID] {
			return fault.New(fault.Invalid, "answers[%d].questionId is not that of a question, or repeats one", i)
		}
		q := p.Questions[at]
		if slices.ContainsFunc(answer.OptionIDs, func(id string) bool { return q.index(id) < 0 }) {
			return fault.New(fault.Invalid, "answers[%d].optionIds holds an id that is not an option of %s", i, q.ID)
		}
		if q.SelectionMode == SelectSingle && len(answer.OptionIDs) > 1 {
			return fault.New(fault.Invalid, "answers[%d].optionIds: %s takes one option", i, q.ID)
		}
		seen[q.ID], answered[q.ID] = true, len(answer.OptionIDs) > 0 || strings.TrimSpace(answer.Text) != ""
	}
	for _, q := range p.Questions {
		if q.Required && !answered[q.ID] {
			return fault.New(fault.Invalid, "answers lacks the required question %s", q.ID)
		}
	}
	if !slices.ContainsFunc(p.Questions, func(q Question) bool { return answered[q.ID] }) {
		return fault.New(fault.Invalid, "answers: choose an option or write an answer, or else decline the question")
	}
	return nil
}

// InWords formats the questions and their answers as plain text, for a prompt or a terminal.
func (i Interaction) InWords() string {
	lines := []string{i.Payload.Title, i.Payload.Prompt}
	if i.AcceptsPlan {
		lines = append(lines, AcceptsPlanNote)
	}
	result := cmp.Or(i.Result, &Resolution{})
	for _, q := range i.Payload.Questions {
		lines = append(lines, fmt.Sprintf("%s: %s", q.ID, q.Prompt))
		var answer Answer
		if at := slices.IndexFunc(result.Answers, func(a Answer) bool { return a.QuestionID == q.ID }); at >= 0 {
			answer = result.Answers[at]
		}
		for _, option := range q.Options {
			mark := " "
			if slices.Contains(answer.OptionIDs, option.ID) {
				mark = "x"
			}
			lines = append(lines, fmt.Sprintf("  [%s] %s: %s", mark, option.ID, option.Label))
		}
		if answer.Text != "" {
			lines = append(lines, "  Answer: "+answer.Text)
		}
	}
	if result.Reason != "" {
		lines = append(lines, "Reason: "+result.Reason)
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
