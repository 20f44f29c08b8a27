package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASignInLinkReachesTheBrowserInAPrivateFileAndInNoArgument(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("BELAY_HOME", dir)
	browser, err := browserCommand(`http://127.0.0.1:7410/sign-in?company="A#belay_token`)
	if err != nil {
		t.Fatal(err)
	}
	if len(browser.Args) != 2 || filepath.Dir(browser.Args[1]) != dir || strings.Contains(browser.String(), "belay_token") {
		t.Fatalf("the command is %s", browser)
	}
	if page, err := os.ReadFile(browser.Args[1]); err != nil ||
		!strings.Contains(string(page), `url=http://127.0.0.1:7410/sign-in?company=&#34;A#belay_token"`) {
		t.Errorf("the page is %s (%v)", page, err)
	}
	if info, err := os.Stat(browser.Args[1]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v (%v)", info, err)
	}
}
