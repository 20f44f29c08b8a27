package clone

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

var idA, idB, idC = strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("c", 40)

func FuzzNoPathOrMessageChangesHowAClonesStateIsRead(f *testing.F) {
	f.Add("src/a b.go", int64(1700000000))
	f.Add("Fix it\n\nBelay-Run: run-1\n", int64(1700000000))
	f.Add("parent "+idA+"\n\nauthor Pat <pat@example.com> 1800000000 +0000", int64(5))
	f.Add("commit: checkout: moving from "+idA+" to main", int64(0))
	f.Add("H 160000\x001 .M N\x00u UU\x00?", int64(-1))
	f.Add("tree 1\nauthor \n\nAn author without a date", int64(1))
	f.Fuzz(func(t *testing.T, text string, number int64) {
		never := func(string) bool { return false }
		_, _, _ = parseIndex(text, never) // only a panic would be wrong
		_, _, _, _ = parseStatus(text, never)
		_, _ = rewriteCommit(text, nil, number, strings.ToUpper)
		_ = leftIn([]byte(text), int(number))

		if text != "" && !strings.Contains(text, "\x00") && !strings.HasSuffix(text, "/") {
			checkIndex(t, text)
			checkStatus(t, text)
		}
		checkRewrite(t, text, number)
		checkReflog(t, strings.Join(strings.Fields(text), " ")) // git folds the white space of a reflog's messages
	})
}

func checkIndex(t *testing.T, path string) {
	var listing string
	for i, head := range []string{"H 100644", "H 160000", "h 100755", "S 100644", "s 100644", "S 100644"} {
		listing += fmt.Sprintf("%s %s 0\t%s%d\x00", head, idA, path, i)
	}
	submodules, hidden, err := parseIndex(listing, func(name string) bool { return name != path+"5" })
	if err != nil || !maps.Equal(submodules, map[string]string{path + "1": idA}) ||
		!slices.Equal(hidden, []string{path + "2", path + "3", path + "4"}) {
		t.Errorf("%q: got %q, %q, %v", listing, submodules, hidden, err)
	}
}

func checkStatus(t *testing.T, path string) {
	status := fmt.Sprintf("1 .M N... 100644 100644 100644 %[1]s %[2]s %[3]s\x001 D. N... 100644 000000 000000 %[1]s %[1]s %[3]s\x00"+
		"u UU N... 100644 100644 100644 100644 %[1]s %[1]s %[2]s %[3]s\x00? %[3]s/\x00? %[3]s~\x00", idA, idB, path)
	changes, unresolved, indexed, err := parseStatus(status, func(name string) bool { return name == path+"~" })
	want := []change{{path: path, unstaged: true}, {path: path, staged: true, deleted: true}, {path: path, unstaged: true}}
	if err != nil || !slices.Equal(changes, want) || !slices.Equal(unresolved, []string{path}) ||
		!maps.Equal(indexed, map[string]string{path: idB}) {
		t.Errorf("%q: got %+v, %q, %q, %v", status, changes, unresolved, indexed, err)
	}
}

func checkRewrite(t *testing.T, text string, authored int64) {
	const since, trailer = 1700000000, "\nBelay-Run: run-2\n"
	object := func(parent, signature, message string) string {
		return fmt.Sprintf("tree %[1]s\nparent %[2]s\nparent %[1]s\nauthor %[3]s <a@example.com> %[4]d +0100\n"+
			"committer Pat <pat@example.com> 1800000000 +0000\n%[5]sencoding UTF-8\n\n%[6]s",
			idC, parent, strings.ReplaceAll(text, "\n", " "), authored, signature, message)
	}
	folded := strings.ReplaceAll(text, "\n", "\n ") + "\n"
	signed := object(idA, "gpgsig "+folded+"gpgsig-sha256 "+folded, text)
	want := text
	if authored >= since && !strings.Contains(text, "\nBelay-Run: ") {
		want += trailer
	}
	withTrailers := func(message string) string { return message + trailer }
	got, changed := rewriteCommit(signed, map[string]string{idA: idB}, since, withTrailers)
	if !changed || got != object(idB, "", want) {
		t.Errorf("got %q, want %q", got, object(idB, "", want))
	}
	if again, changed := rewriteCommit(got, nil, since, withTrailers); changed || again != got {
		t.Errorf("a second pass gave %q", again)
	}
}

func checkReflog(t *testing.T, subject string) {
	entry := func(from, message string) string {
		return from + " " + idC + " Ada <a@example.com> 1700000000 +0000\t" + message + "\n"
	}
	earlier := entry(idA, "checkout: moving from "+idA+" to main")
	reflog := earlier + entry(idC, "commit: "+subject) + entry(idC, "checkout: moving from main to "+subject) +
		entry(idB, "checkout: moving from "+idA+" to "+subject)
	if got := leftIn([]byte(reflog), len(earlier)); !slices.Equal(got, []string{idB}) {
		t.Errorf("%q: got %q", reflog, got)
	}
}
