package forge

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// GitHubURL is the address of the public GitHub.
const GitHubURL = "https://github.com"

// Repo names a repository on a forge. Forges ignore the letter case of both parts.
type Repo struct{ Owner, Name string }

func (r Repo) String() string { return r.Owner + "/" + r.Name }

// Is reports whether both name the same repository.
func (r Repo) Is(other Repo) bool { return strings.EqualFold(r.String(), other.String()) }

// GitURL is where git reaches the repository. It is never taken from a forge's answer, since the credential is sent there.
func (r Repo) GitURL(forgeURL string) string { return forgeURL + "/" + r.String() + ".git" }

var (
	repoPath  = regexp.MustCompile(`^([\w-][\w.-]*)/(\.*[\w-][\w.-]*?)(?:\.git)?/*$`)
	issuePath = regexp.MustCompile(`^(.+)/(issues|pulls?)/([1-9]\d{0,17})(?:/files|/commits)?/?$`)
	scpLike   = regexp.MustCompile(`^(?:[^@/]+@)?([^:/]+):/?([^/].*)$`)
)

// ParseRepo reads OWNER/NAME.
func ParseRepo(path string) (_ Repo, ok bool) {
	parts := repoPath.FindStringSubmatch(path)
	if parts == nil {
		return Repo{}, false
	}
	return Repo{Owner: parts[1], Name: parts[2]}, true
}

// RepoAt returns the repository that a git remote or a web address names, if that is on the forge at forgeURL.
func RepoAt(forgeURL, remote string) (_ Repo, ok bool) {
	if parts := scpLike.FindStringSubmatch(remote); parts != nil && !strings.Contains(remote, "://") {
		remote = "ssh://" + parts[1] + "/" + parts[2]
	}
	forge, forgeErr := url.Parse(forgeURL)
	at, err := url.Parse(remote)
	if forgeErr != nil || err != nil {
		return Repo{}, false
	}
	host := strings.ToLower(at.Hostname())
	if host == "www.github.com" || host == "ssh.github.com" {
		host = "github.com"
	}
	path, below := strings.CutPrefix(at.Path, forge.Path+"/")
	switch {
	case host != strings.ToLower(forge.Hostname()):
		return Repo{}, false
	case at.Scheme == "http" || at.Scheme == "https":
		if !below || portOf(at) != portOf(forge) {
			return Repo{}, false
		}
	case !below || !strings.Contains(path, "/"):
		path = strings.TrimPrefix(at.Path, "/") // SSH has a port of its own, and no web path before the owner
	}
	return ParseRepo(path)
}

func portOf(u *url.URL) string {
	if port := u.Port(); port != "80" && port != "443" {
		return port
	}
	return ""
}

// IssueAddress is the web address of an issue or pull request, taken apart.
type IssueAddress struct {
	RepoURL string
	Number  int64
	IsPull  bool
}

// ParseIssueAddress reads the address of an issue or pull request, as a browser shows it.
func ParseIssueAddress(address string) (_ IssueAddress, ok bool) {
	at, err := url.Parse(address)
	if err != nil || at.Scheme != "http" && at.Scheme != "https" || strings.ContainsAny(address, " \t") {
		return IssueAddress{}, false
	}
	parts := issuePath.FindStringSubmatch(at.Path)
	if parts == nil {
		return IssueAddress{}, false
	}
	number, _ := strconv.ParseInt(parts[3], 10, 64) // the pattern allows only numbers that fit
	return IssueAddress{RepoURL: at.Scheme + "://" + at.Host + parts[1], Number: number, IsPull: parts[2] != "issues"}, true
}
