package phone

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/textfile"
)

func FuzzAnUnderstoodInputIsAValidAnswer(f *testing.F) {
	f.Add("12#", "", true)
	f.Add("", "Option two and the long rope.", true)
	f.Add("", "not the first", false)
	f.Fuzz(func(t *testing.T, keys, speech string, several bool) {
		question := issue.Question{ID: "rope", Required: true}
		question.Options = []issue.Option{{ID: "a", Label: "The long rope"}, {ID: "b", Label: "The"}, {ID: "c", Label: "?"}}
		if several {
			question.SelectionMode = issue.SelectMulti
		}
		answer, understood := understand(question, input{keys: keys, speech: speech})
		if !understood {
			return
		}
		unknown := slices.ContainsFunc(answer.OptionIDs, func(id string) bool { return id < "a" || id > "c" })
		if unknown || !several && len(answer.OptionIDs) > 1 || (answer.Text == "") == (answer.OptionIDs == nil) || !textfile.IsText(answer.Text) {
			t.Errorf("got %+v", answer)
		}
	})
}
