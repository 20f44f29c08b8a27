package source

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/belay/belay/internal/fault"
)

var (
	// scpLike is git's short form for ssh, as in git@example.com:team/skills.git.
	scpLike     = regexp.MustCompile(`^(\w[\w.-]*@)?\w[\w.-]+:[^:-]`)
	refName     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_./@+#=,-]*$`) })
	credentials = regexp.MustCompile(`(https?://)[^/\s]*@`)
)

// Remote is a git repository and a branch, tag or commit of it. Make one with NewRemote.
type Remote struct {
	url, ref, protocol string
}

// IsURL reports whether git would treat location as a URL and not as a local path.
func IsURL(location string) bool {
	first, _, _ := strings.Cut(location, "/")
	return strings.Contains(first, ":")
}

// IsBareRepository reports whether dir is a bare git repository.
func IsBareRepository(dir string) bool {
	return !slices.ContainsFunc([]string{"HEAD", "objects", "refs"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err != nil
	})
}

// WithoutCredentials removes the user and password from any http or https URL in text, so that it can be stored and shown.
func WithoutCredentials(text string) string { return credentials.ReplaceAllString(text, "$1") }

// NewRemote takes a URL or an absolute path, and a ref that may be empty for the default branch.
// It refuses what git would take for an option, a refspec or a program to run.
func NewRemote(location, ref string) (Remote, error) {
	if ref != "" && (!refName().MatchString(ref) || strings.Contains(ref, "..")) {
		return Remote{}, fault.New(fault.Invalid, "ref %.100q is not a branch, a tag or a commit id; give one of those", ref)
	}
	r := Remote{url: location, ref: ref, protocol: protocolOf(location)}
	if r.protocol == "" || strings.ContainsFunc(location, unicode.IsControl) {
		return Remote{}, fault.New(fault.Invalid,
			"source is not a git URL that Belay fetches; use https, http, ssh, git or file, or USER@HOST:PATH")
	}
	return r, nil
}

func protocolOf(location string) string {
	if filepath.IsAbs(location) || strings.HasPrefix(location, "file:///") {
		return "file"
	}
	scheme, rest, hasScheme := strings.Cut(location, "://")
	if !hasScheme && scpLike.MatchString(location) {
		return "ssh"
	}
	parsed, err := url.Parse(location)
	if err != nil || parsed.Hostname() == "" || parsed.Host[0] == '-' ||
		strings.HasPrefix(rest, "-") || !slices.Contains([]string{"https", "http", "ssh", "git"}, scheme) {
		return ""
	}
	return scheme
}

// NeedsHost reports whether fetching uses this machine's files or its ssh keys.
func (r Remote) NeedsHost() bool { return r.protocol == "file" || r.protocol == "ssh" }

// name is what a clone's folder would be called.
func (r Remote) name() string {
	trimmed := strings.TrimRight(strings.TrimSuffix(strings.TrimRight(r.url, "/"), ".git"), "/")
	return trimmed[strings.LastIndexAny(trimmed, "/:@")+1:]
}
