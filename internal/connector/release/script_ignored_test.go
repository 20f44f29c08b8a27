package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAScriptLeavesOutWhatGitIgnoresExceptTheCodeThatItNeeds(t *testing.T) {
	for _, repository := range []string{"", ".", "tools"} {
		root := resolve(t.TempDir())
		for name, text := range map[string]string{
			".gitignore": "dist/\ngen/\n*.local.js\nservice-account.json\npackage-lock.json\n", "tools/.gitignore": "keys.json\n",
			"package.json": "{}", "package-lock.json": "{}", "data.json": "", "tools/srv.js": "require('../gen/client')",
			"gen/client.js": "", "gen/unused.js": "", "dist/a.js": "", "dist/keys.json": "", "tools/keys.json": "",
			"service-account.json": "", "client.local.js": "", "deploy.js": "require('./client.local')",
		} {
			if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if repository != "" {
			if _, err := runGit(t.Context(), filepath.Join(root, repository), "", "init", "--quiet"); err != nil {
				t.Fatal(err)
			}
		}
		tree, listed, err := localProgram{root: root, kind: Node, start: "tools/srv.js", whole: true}.open(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, file := range listed {
			got = append(got, file.Path)
		}
		const want = "data.json deploy.js dist/a.js gen/client.js package-lock.json package.json tools/.gitignore tools/srv.js " + ManifestFile
		if err := tree.Close(); err != nil || strings.Join(got, " ") != want {
			t.Errorf("with a repository at %q it copies %s (%v)", repository, got, err)
		}
	}
}
