package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
)

func FuzzAnAnswerKeepsAllThatWasTyped(f *testing.F) {
	f.Add(false, "red,blue")
	f.Add(false, "x=1, since red")
	f.Add(true, "colour=red\nwhy=a=b,c")
	f.Add(true, "red")
	f.Fuzz(func(t *testing.T, two bool, lines string) {
		questions := []issue.Question{{ID: "colour", Options: []issue.Option{{ID: "red"}, {ID: "blue"}}}}
		if two {
			questions = append(questions, issue.Question{ID: "why"})
		}
		args := strings.Split(lines, "\n")
		got, err := parseAnswers(questions, args)
		if err != nil {
			if !two && len(args) == 1 {
				t.Fatalf("the only answer to the only question is refused: %v", err)
			}
			return
		}
		if len(got.Answers) != len(args) {
			t.Fatalf("got %+v", got)
		}
		for i, answer := range got.Answers {
			if typed := strings.Join(answer.OptionIDs, ",") + answer.Text; typed != strings.TrimPrefix(args[i], answer.QuestionID+"=") {
				t.Errorf("%q became %+v", args[i], answer)
			}
			if slices.ContainsFunc(answer.OptionIDs, func(id string) bool { return answer.QuestionID != "colour" || id != "red" && id != "blue" }) {
				t.Errorf("%q chose what is no option: %+v", args[i], answer)
			}
		}
	})
}
