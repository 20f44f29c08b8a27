package gitrelay_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/gitrelay"
	"github.com/belay/belay/internal/runner/registry"
)

// The grant may not fetch, so the relay only says where it would lead, and nothing is dialled.
func FuzzARequestNeverLeadsOutOfItsRewrite(f *testing.F) {
	f.Add("0/-dep.git/info/refs")
	f.Add("0/-../diary/info/refs")
	f.Add("1/-/team/dep/info/refs")
	f.Add("1/-@other.invalid/dep/info/refs")
	f.Add("2/-dep/git-upload-pack")
	relay := &gitrelay.Relay{Dir: f.TempDir(), Rewrites: []registry.Rewrite{
		{Prefix: "corp:", Base: "https://forge.invalid/team/"}, {Prefix: "forge:", Base: "https://forge.invalid"},
	}}
	settings, _ := relay.Grant(false)
	key := strings.Split(settings[0][0], "/")[1]
	f.Fuzz(func(t *testing.T, rest string) {
		answer := httptest.NewRecorder()
		relay.ServeHTTP(answer, &http.Request{
			Method: http.MethodGet, URL: &url.URL{Path: "/" + key + "/" + rest, RawQuery: "service=git-upload-pack"},
		})
		if answer.Code == http.StatusNotFound || answer.Code == http.StatusForbidden {
			return
		}
		below := "/team/"
		if strings.HasPrefix(strings.TrimLeft(rest, "0"), "1/") {
			below = "/"
		}
		to, err := url.Parse(answer.Header().Get("Location"))
		if err != nil || to.Host != "forge.invalid" || to.User != nil || !strings.HasPrefix(path.Clean(to.Path), below) {
			t.Errorf("got %d to %q (%v)", answer.Code, answer.Header().Get("Location"), err)
		}
	})
}
