package forge

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/jsonx"
)

func FuzzAddressesAndWebhooks(f *testing.F) {
	for _, seed := range []string{
		"pat/app.git", "git@github.com:pat/app.git", "https://www.github.com/pat/.github/", "ssh://git@ssh.github.com:443/pat/app",
		"https://github.com/pat/app/pull/12/files", `{"sender":{"type":"Bot"}}`, "payload=%7B%22zen%22%3A%22x%22%7D",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(string) (Repo, bool){ParseRepo, func(remote string) (Repo, bool) { return RepoAt(GitHubURL, remote) }} {
			repo, ok := read(text)
			if !ok {
				continue
			}
			// The names become part of the URLs to which a credential is sent.
			if strings.ContainsAny(repo.Owner+repo.Name, "/?#%@\\ \n") || strings.Trim(repo.Owner, ".") == "" || strings.Trim(repo.Name, ".") == "" {
				t.Errorf("%q is no repository's name", repo)
			}
			if again, _ := RepoAt(GitHubURL, repo.GitURL(GitHubURL)); again != repo {
				t.Errorf("the URL of %q leads to %q", repo, again)
			}
		}
		if address, ok := ParseIssueAddress(text); ok && (address.Number < 1 || !strings.HasPrefix(address.RepoURL, "http")) {
			t.Errorf("got %+v", address)
		}
		_ = WhyNotAPerson([]byte(text))
		if WhyNotAPerson(fmt.Appendf(nil, `{"comment":{"body":%s}}`, jsonx.Bytes(MarkerPrefix+text))) == "" {
			t.Error("a marked comment passed for a person's")
		}
	})
}
