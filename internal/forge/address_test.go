package forge_test

import (
	"testing"

	"github.com/belay/belay/internal/forge"
)

func TestRepoAt(t *testing.T) {
	const hub, sub = forge.GitHubURL, "https://example.com:3000/git"
	for _, row := range []struct{ forgeURL, remote, want string }{
		{hub, "https://github.com/o/r", "o/r"},
		{hub, "https://github.com/o/r.git/", "o/r"},
		{hub, "https://user:secret@GitHub.com:443/O/r.js.git", "O/r.js"},
		{hub, "https://www.github.com/o/.github", "o/.github"},
		{hub, "git@github.com:o/r.git", "o/r"},
		{hub, "github.com:/o/r", "o/r"},
		{hub, "ssh://git@ssh.github.com:443/o/r.git", "o/r"},
		{hub, "git://github.com/o/r.git", "o/r"},
		{hub, "https://github.com/o", ""},
		{hub, "https://github.com/o/r/issues", ""},
		{hub, "https://github.com/o/..", ""},
		{hub, "https://github.com/../r", ""},
		{hub, "https://github.com/o/r%3Fx", ""},
		{hub, "https://github.com:8443/o/r", ""},
		{hub, "https://github.com.example.com/o/r", ""},
		{hub, "https://github.com@example.com/o/r", ""},
		{hub, "git@example.com:o/r.git", ""},
		{hub, "/home/me/github.com/o/r", ""},
		{hub, "", ""},
		{sub, "https://example.com:3000/git/o/r.git", "o/r"},
		{sub, "ssh://git@example.com:2222/o/r.git", "o/r"},
		{sub, "git@example.com:o/r.git", "o/r"},
		{sub, "git@example.com:git/r.git", "git/r"},
		{sub, "https://example.com:3000/o/r.git", ""},
		{sub, "https://example.com:3000/github/o/r.git", ""},
		{sub, "https://example.com/git/o/r.git", ""},
	} {
		got, ok := forge.RepoAt(row.forgeURL, row.remote)
		if ok != (row.want != "") || ok && got.String() != row.want {
			t.Errorf("%q on %s: got %v, %v; want %q", row.remote, row.forgeURL, got, ok, row.want)
		}
	}
}

func TestParseRepo(t *testing.T) {
	for path, want := range map[string]forge.Repo{
		"o/r": {Owner: "o", Name: "r"}, "my-org/a_b.c.git": {Owner: "my-org", Name: "a_b.c"},
		"": {}, "o": {}, "o/": {}, "/r": {}, "o/r/x": {}, "o/.": {}, "o/a b": {}, "o/r\n": {},
	} {
		if got, ok := forge.ParseRepo(path); got != want || ok != (want != forge.Repo{}) {
			t.Errorf("%q: got %v, %v", path, got, ok)
		}
	}
	repo := forge.Repo{Owner: "O", Name: "r"}
	same(t, repo.Is(forge.Repo{Owner: "o", Name: "R"}), true)
	same(t, repo.GitURL("https://example.com/git"), "https://example.com/git/O/r.git")
}

func TestParseIssueAddress(t *testing.T) {
	const repo = "https://github.com/o/r"
	for address, want := range map[string]forge.IssueAddress{
		repo + "/issues/12":                   {RepoURL: repo, Number: 12},
		repo + "/issues/12/?a=b#comment-3":    {RepoURL: repo, Number: 12},
		repo + "/pull/3/files":                {RepoURL: repo, Number: 3, IsPull: true},
		"http://u:p@host:3000/g/o/r/pulls/4":  {RepoURL: "http://host:3000/g/o/r", Number: 4, IsPull: true},
		repo:                                  {},
		repo + "/issues/0":                    {},
		repo + "/issues/new":                  {},
		repo + "/issues/99999999999999999999": {},
		repo + "/issues/1 is broken":          {},
		repo + "/issues/1#x\nand more":        {},
		"see " + repo + "/issues/1":           {},
		"ssh://github.com/o/r/issues/1":       {},
		"o/r/issues/1":                        {},
	} {
		if got, ok := forge.ParseIssueAddress(address); got != want || ok != (want != forge.IssueAddress{}) {
			t.Errorf("%q: got %v, %v", address, got, ok)
		}
	}
}
