package source

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

const gitHub = "https://github.com"

var (
	// shorthand is OWNER/REPOSITORY, or HOST/OWNER/REPOSITORY, and whatever follows it.
	shorthand   = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(:\d+)?/[\w.-]*\w([/@#?].*)?$`)
	archiveName = regexp.MustCompile(`(?i)\.(zip|tgz|tar\.gz)$`)
)

// Address is what a person pastes to name something in a git repository: a git URL, a page of a forge, or a shorthand.
type Address struct {
	// URL is what git fetches.
	URL string
	// Ref is a branch, tag or commit, and Path is a folder or a SKILL.md in it. Either may be empty.
	Ref, Path string
	// Name is what follows the @ in team/skills@tidy.
	Name string

	// refAndPath holds both, as a forge's page gives them. Only the repository can tell where a ref with slashes ends.
	refAndPath string
	// anchor is true if Ref came from a fragment that may also be a place on the repository's page.
	anchor bool
}

// IsAddress reports whether location can name a git repository on another machine, as a URL or as a shorthand.
func IsAddress(location string) bool { return IsURL(location) || isShorthand(location) }

func isShorthand(location string) bool {
	first, _, _ := strings.Cut(location, "/")
	scp := strings.Contains(first, ":") && !strings.Contains(first, ".") // such as work:1234/skills, for a host in ssh's settings
	return shorthand.MatchString(location) && !scp && (!archiveName.MatchString(location) || strings.Contains(location, "/archive/refs/"))
}

// ParseAddress splits an address into its parts, without asking any host. Call Resolve before using Ref and Path. A location
// that is no address, such as an absolute path, is returned as the URL.
func ParseAddress(location string) Address {
	if !IsAddress(location) {
		return Address{URL: location}
	}
	if first, _, _ := strings.Cut(location, "/"); isShorthand(location) && strings.Contains(first, ".") {
		location = "https://" + location
	} else if isShorthand(location) {
		location = gitHub + "/" + location
	}
	plain, fragment, _ := strings.Cut(location, "#")
	page, err := url.Parse(plain)
	if err != nil || page.Scheme != "https" && page.Scheme != "http" {
		return Address{URL: plain, Ref: fragment}
	}
	var a Address
	names := strings.FieldsFunc(page.Path, func(c rune) bool { return c == '/' })
	repository := a.readPage(page, names)
	if a.refAndPath == "" && a.Ref == "" && page.RawQuery == "" {
		a.Ref, a.anchor = fragment, fragment == "readme"
	}
	if a.URL = plain; !slices.Equal(repository, names) || page.RawQuery != "" || page.ForceQuery {
		a.URL = (&url.URL{Scheme: page.Scheme, User: page.User, Host: page.Host, Path: "/" + path.Join(repository...)}).String()
	}
	return a
}

// readPage fills in what the names in a page's path say, and returns those of the repository. It may change the page's host.
func (a *Address) readPage(page *url.URL, names []string) (repository []string) {
	if len(names) < 2 {
		return names
	}
	host := strings.TrimPrefix(strings.ToLower(page.Host), "www.")
	switch host {
	case "raw.githubusercontent.com":
		page.Host = "github.com"
		a.setRefAndPath(names[2:], true)
		return names[:2]
	case "codeload.github.com": // OWNER/REPOSITORY/FORMAT/REF
		page.Host, a.Ref = "github.com", path.Join(withoutRefsPrefix(names[min(3, len(names)):])...)
		return names[:2]
	case "skills.sh":
		page.Host, a.Name = "github.com", path.Join(names[2:]...)
		return []string{names[0], names[1] + ".git"}
	}
	if strings.HasSuffix(names[len(names)-1], ".git") {
		return names
	}
	for i := 2; i < len(names); i++ {
		if a.Ref = archiveRef(host, names[i:]); a.Ref != "" {
			return names[:i]
		}
		if rest, isFile, found := afterView(host, names[i:]); found {
			a.setRefAndPath(rest, isFile)
			return names[:i]
		}
	}
	repository = slices.Clone(names)
	if host == "github.com" { // only there is a repository known to have exactly two names
		repository, a.Path = repository[:2], path.Join(names[2:]...)
	}
	last := &repository[len(repository)-1]
	*last, a.Name, _ = strings.Cut(*last, "@")
	return repository
}

// archiveRef returns the ref in the names with which a forge offers a repository as an archive, or "" for any other names.
func archiveRef(host string, names []string) string {
	switch last := len(names) - 1; {
	case !archiveName.MatchString(names[last]):
	case last > 2 && names[0] == "-" && names[1] == "archive": // GitLab ends with a file name of its own
		return path.Join(names[2:last]...)
	case names[0] == "archive" || names[0] == "get" && host == "bitbucket.org":
		return archiveName.ReplaceAllString(path.Join(withoutRefsPrefix(names[1:])...), "")
	}
	return ""
}

func withoutRefsPrefix(names []string) []string {
	if len(names) > 2 && names[0] == "refs" && (names[1] == "heads" || names[1] == "tags") {
		return names[2:]
	}
	return names
}

// afterView returns what follows the names with which a forge starts a view of files, such as tree or -/blob.
func afterView(host string, names []string) (rest []string, isFile, found bool) {
	if names[0] == "-" { // GitLab
		names = names[1:]
	}
	if len(names) < 2 {
		return nil, false, false
	}
	switch view := names[0]; {
	case (view == "src" || view == "raw") && len(names) > 2 && slices.Contains([]string{"branch", "tag", "commit"}, names[1]): // Gitea
		return names[2:], view == "raw", true
	case view == "tree" || view == "src" && host == "bitbucket.org":
		return names[1:], false, true
	case view == "blob" || view == "raw":
		return names[1:], true, true
	}
	return nil, false, false
}

// setRefAndPath keeps the names of a ref and a path. A file other than a SKILL.md stands for its folder.
func (a *Address) setRefAndPath(names []string, isFile bool) {
	names = withoutRefsPrefix(names)
	if last := len(names) - 1; last > 0 && !strings.EqualFold(names[last], EntryName) {
		if extension := path.Ext(names[last]); extension == ".md" || extension == ".json" || isFile && extension != "" {
			names = names[:last]
		}
	}
	a.refAndPath = path.Join(names...)
}

// Resolve settles Ref and Path. Where the address can be read in several ways, it asks the repository for its branches and
// tags. hostCredentials is as for Remote.Fetch.
func (a Address) Resolve(ctx context.Context, tempDir string, hostCredentials bool) (Address, error) {
	if a.refAndPath != "" {
		a.Ref, a.Path, _ = strings.Cut(a.refAndPath, "/")
	}
	if !a.anchor && !strings.Contains(a.refAndPath, "/") {
		return a, nil
	}
	remote, err := NewRemote(a.URL, "")
	if err != nil {
		return a, err
	}
	refs, err := remote.listRefs(ctx, tempDir, hostCredentials)
	if a.anchor && !refs[a.Ref] {
		a.Ref = ""
	}
	for ref := a.refAndPath; strings.Contains(ref, "/"); ref = path.Dir(ref) {
		if refs[ref] {
			a.Ref, a.Path = ref, strings.TrimPrefix(a.refAndPath[len(ref):], "/")
			break
		}
	}
	return a, err
}
