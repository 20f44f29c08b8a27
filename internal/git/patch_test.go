package git

import "testing"

func TestAFileThatBecomesASymlinkIsOneFileOfAPatch(t *testing.T) {
	const removed, added = "@@ -1 +0,0 @@\n--- text\n", "@@ -0,0 +1 @@\n+diff --git a/x b/x\n"
	files := SplitPatch("diff --git a/a b/a\ndeleted file mode 100644\n--- a/a\n+++ /dev/null\n" + removed +
		"diff --git a/a b/a\nnew file mode 120000\n--- /dev/null\n+++ b/a\n" + added +
		"diff --git \"a/t\\tb\" \"b/t\\tb\"\nold mode 100644\nnew mode 100755\n")
	if len(files) != 2 || files[0].Path != "a" || files[0].Hunks != removed+added || files[1].Path != "t\tb" || files[1].Hunks != "" {
		t.Errorf("the files are %q", files)
	}
}
