package codex

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

const expiredLogin = `{"later":[1],` +
	`"tokens":{"access_token":"access-0","account_id":"account","id_token":"id-0","refresh_token":"refresh-0"}}`

// refreshFixture is a login's folder and a vendor that always gives the same answer.
type refreshFixture struct {
	t          *testing.T
	dir, login string
	vendor     *httptest.Server
	asked      atomic.Int64
	errors     chan string
}

func newRefreshFixture(t *testing.T, status int, answer string) *refreshFixture {
	f := &refreshFixture{t: t, dir: t.TempDir(), errors: make(chan string, 16)}
	f.login = filepath.Join(f.dir, loginName)
	f.check(os.WriteFile(f.login, []byte(expiredLogin), 0o600))
	f.vendor = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		f.asked.Add(1)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(f.vendor.Close)
	return f
}

func (f *refreshFixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// startRelay returns the URL that a run's Codex would be given.
func (f *refreshFixture) startRelay() string {
	relay, err := startRefreshRelay(&provider.Run{
		Agent:  wire.Agent{Env: map[string]string{refreshURLVariable: f.vendor.URL}},
		Listen: (&proc.Loopback{}).Listen, Outbound: f.vendor.Client().Transport,
		Emit: func(event wire.Event) { f.errors <- string(event.Text) },
	}, f.dir)
	f.check(err)
	f.t.Cleanup(relay.close)
	return strings.TrimPrefix(relay.env[0], refreshURLVariable+"=")
}

func (f *refreshFixture) refresh(url string) (status int, answer string) {
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, url, strings.NewReader(`{"refresh_token":"refresh-0"}`))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (f *refreshFixture) saved() string {
	content, err := os.ReadFile(f.login)
	f.check(err)
	if entries, _ := os.ReadDir(f.dir); len(entries) != 1 {
		f.t.Errorf("the login's folder holds %v", entries)
	}
	return string(content)
}

func TestManyRunsShareOneRefresh(t *testing.T) {
	f := newRefreshFixture(t, http.StatusOK, `{"access_token":"access-1","refresh_token":"refresh-1"}`)
	var runs sync.WaitGroup
	for range 8 {
		url := f.startRelay()
		runs.Go(func() {
			if status, answer := f.refresh(url); status != http.StatusOK || !strings.Contains(answer, `"access-1","refresh_token":"refresh-1"`) {
				t.Errorf("a run got %d %s", status, answer)
			}
		})
	}
	runs.Wait()
	if n := f.asked.Load(); n != 1 {
		t.Errorf("the vendor was asked %d times", n)
	}
	const want = `"later":[1],"tokens":{"access_token":"access-1","account_id":"account","id_token":"id-0","refresh_token":"refresh-1"}}`
	if saved := f.saved(); !strings.HasPrefix(saved, `{"last_refresh":"`) || !strings.HasSuffix(saved, want) {
		t.Errorf("the login holds %s", saved)
	}
}

func TestARefusedRefreshLeavesTheLogin(t *testing.T) {
	const refusal = `{"error":{"code":"refresh_token_expired"}}`
	f := newRefreshFixture(t, http.StatusUnauthorized, refusal)
	if status, answer := f.refresh(f.startRelay()); status != http.StatusUnauthorized || answer != refusal || f.saved() != expiredLogin {
		t.Errorf("got %d %s, and the login holds %s", status, answer, f.saved())
	}
}

func TestNoTokenIsSpentIfItsSuccessorCannotBeSaved(t *testing.T) {
	for name, spoil := range map[string]func(*refreshFixture){
		"a link": func(f *refreshFixture) {
			elsewhere := filepath.Join(f.t.TempDir(), loginName)
			f.check(os.Rename(f.login, elsewhere))
			f.check(os.Symlink(elsewhere, f.login))
		},
		"a read-only folder": func(f *refreshFixture) {
			if os.Geteuid() == 0 {
				f.t.Skip("root can write to any folder")
			}
			f.check(os.Chmod(f.dir, 0o500))
			f.t.Cleanup(func() { _ = os.Chmod(f.dir, 0o700) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newRefreshFixture(t, http.StatusOK, `{"refresh_token":"refresh-1"}`)
			spoil(f)
			status, _ := f.refresh(f.startRelay())
			if status != http.StatusBadGateway || f.asked.Load() != 0 || f.saved() != expiredLogin {
				t.Fatalf("got %d after %d requests to the vendor", status, f.asked.Load())
			}
			if said := <-f.errors; !strings.Contains(said, f.dir) {
				t.Errorf("the run's error does not name the folder: %s", said)
			}
		})
	}
}

func TestTheRelayAnswersOnlyAtItsOwnPath(t *testing.T) {
	f := newRefreshFixture(t, http.StatusOK, `{"refresh_token":"refresh-1"}`)
	url := f.startRelay()
	if status, _ := f.refresh(url[:strings.LastIndex(url, "/")+1]); status != http.StatusNotFound || f.asked.Load() != 0 {
		t.Errorf("got %d after %d requests to the vendor", status, f.asked.Load())
	}
}
