package git

import (
	"strings"
	"testing"
)

func FuzzWhatGitPrints(f *testing.F) {
	for _, seed := range []string{
		"diff --git a/a b/a\nindex 1..2\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\ndiff --git \"a/\\303\" \"b/\\303\"\nnew file mode 120000\n",
		":100644 100755 1 2 M\x00a b\x00::100644 100644 100644 1 2 3 MM\x00c\x00",
		":\x00cut short\x00",
		"hint: no\nerror: x\nfatal: unable to access 'https://pat:secret@host.test/'\n",
		"version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var whole strings.Builder
		for _, file := range SplitPatch(text) {
			whole.WriteString(file.Text)
			if len(file.Header)+len(file.Hunks) != len(file.Text) {
				t.Errorf("the parts of %+v do not add up", file)
			}
		}
		if whole.String() != text {
			t.Errorf("the files add up to %q", whole.String())
		}
		if changes := ParseChanges(text); len(changes) > len(Split(text))/2 {
			t.Errorf("got %+v", changes)
		}
		if failure := Failure(1, text); failure.Reason == "" || credentials.MatchString(failure.Reason) {
			t.Errorf("the reason is %q", failure.Reason)
		}
		if object, found := parseObject(text); found && !IsID(object.ID) {
			t.Errorf("got %+v", object)
		}
		if pointer := lfsPointer.FindStringSubmatch(text); pointer != nil && strings.Contains(LFSObjectPath(pointer[1]), ".") {
			t.Errorf("the pointer leads to %q", LFSObjectPath(pointer[1]))
		}
	})
}
