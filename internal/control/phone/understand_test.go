package phone

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
)

func question(mode issue.SelectionMode, labels ...string) issue.Question {
	q := issue.Question{ID: "q", SelectionMode: mode, Required: true}
	for i, label := range labels {
		q.Options = append(q.Options, issue.Option{ID: fmt.Sprint("o", i+1), Label: label})
	}
	return q
}

func TestKeysAndSpeechBecomeAnswers(t *testing.T) {
	single, multi := question(issue.SelectSingle, "Red", "Red wine", "Salt and pepper"), question(issue.SelectMulti, "Nuts", "Cams", "Slings")
	many := question(issue.SelectMulti, strings.Split("abcdefghijkl", "")...)
	const missed = "missed"
	for _, test := range []struct {
		q    issue.Question
		in   input
		want string
	}{
		{single, input{keys: "2"}, "o2"},
		{single, input{keys: "4"}, missed},
		{single, input{keys: "12"}, missed},
		{single, input{keys: "*"}, missed},
		{single, input{keys: "0"}, missed},
		{single, input{}, missed},
		{single, input{speech: "Red wine."}, "o2"},
		{single, input{speech: "salt and pepper"}, "o3"},
		{single, input{speech: "Option one"}, "o1"},
		{single, input{speech: "Not red."}, "Not red."},
		{single, input{speech: "1 and 2"}, "1 and 2"},
		{single, input{speech: strings.Repeat("a", maxSpeechBytes+1)}, missed},
		{multi, input{keys: "313"}, "o1 o3"},
		{multi, input{speech: "Slings, and nuts"}, "o1 o3"},
		{many, input{keys: "12*1"}, "o1 o12"},
		{many, input{keys: "13"}, missed},
		{question(issue.SelectSingle, "2", "1"), input{speech: "Two."}, "o1"},
		{question(issue.SelectSingle, "C++", "C#"), input{speech: "C"}, "C"},
		{question(issue.SelectSingle), input{speech: "Two"}, "Two"},
		{question(issue.SelectSingle), input{keys: "1"}, missed},
		{issue.Question{}, input{keys: "0"}, ""},
	} {
		answer, understood := understand(test.q, test.in)
		got := strings.Join(answer.OptionIDs, " ") + answer.Text
		if !understood {
			got = missed
		}
		if got != test.want {
			t.Errorf("%.40v: got %q, want %q", test.in, got, test.want)
		}
	}
}

func TestAnAnsweringMachineConfirmsNothingAndIsHungUpOn(t *testing.T) {
	questions, state := []issue.Question{question(issue.SelectSingle, "Yes", "No")}, progress{}
	for _, in := range []input{{speech: "Yes"}, {speech: "One"}, {}, {speech: "Yes"}} {
		state = state.next(questions, in)
	}
	if state.Farewell != sayGivingUp || len(state.Confirmed) > 0 {
		t.Errorf("the call is at %+v", state)
	}
}
