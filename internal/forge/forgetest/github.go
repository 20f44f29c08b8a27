package forgetest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/testenv"
)

// GitHub returns a new stand-in for GitHub, which is reached as an Enterprise server is. It holds real git repositories.
// In the slow tier, a REST request or answer that breaks GitHub's published API description fails the test.
func GitHub(tb testing.TB) *Forge {
	tb.Helper()
	s := &standIn{
		tb: tb, dir: tb.TempDir(), accounts: map[string]*account{}, tokens: map[string]*token{}, repos: map[string]*repository{},
		apps: map[string]*account{}, logs: map[string]string{}, tokenLife: time.Hour,
	}
	if testenv.Integration {
		var err error
		if s.description, err = loadDescription(testenv.ForgeMocks(tb)); err != nil {
			tb.Fatal(err)
		}
	}
	handler := s.handler()
	direct := httptest.NewServer(handler)
	tb.Cleanup(direct.Close)
	s.directURL = direct.URL
	f := &Forge{Kind: forge.GitHub, tb: tb, directURL: direct.URL, driver: s}
	f.Proxy, f.URL = startProxy(tb, handler)
	return f
}

func (f *Forge) standIn() *standIn {
	f.tb.Helper()
	s, ok := f.driver.(*standIn)
	if !ok {
		f.tb.Fatal("only the GitHub stand-in can do this")
	}
	return s
}

// Bot makes an account of the type Bot, whose login ends with [bot]. Only GitHub has these.
func (f *Forge) Bot(name string) *User {
	f.tb.Helper()
	return f.standIn().addUser(unique(name) + botSuffix)
}

// App is a GitHub App.
type App struct {
	// User is its bot account. Granting that access to a repository installs the App there.
	*User
	credential forge.Credential
}

// Credential is the App's id and private key.
func (a *App) Credential() forge.Credential { return a.credential }

// appKey is shared, since making one is slow.
var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// App makes a GitHub App that is not installed anywhere yet.
func (f *Forge) App(name string) *App {
	f.tb.Helper()
	s, bot := f.standIn(), f.Bot(name)
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())})
	defer s.lock()()
	account := s.account(bot.Login)
	s.apps[fmt.Sprint(account.id)] = account
	return &App{User: bot, credential: forge.Credential{AppID: fmt.Sprint(account.id), PrivateKey: string(key)}}
}

// SetTokenLife sets how long the installation tokens that GitHub mints from now on last.
func (f *Forge) SetTokenLife(life time.Duration) {
	f.tb.Helper()
	s := f.standIn()
	defer s.lock()()
	s.tokenLife = life
}

// DisableDrafts makes the repository refuse draft pull requests, as GitHub does on some plans.
func (r *Repo) DisableDrafts() {
	r.f.tb.Helper()
	s := r.f.standIn()
	defer s.lock()()
	s.repoOf(r.Repo).noDrafts = true
}

// CheckRun is a result on GitHub, in more detail than ReportCI takes.
type CheckRun struct {
	Name string
	// Conclusion is in GitHub's words. It is empty while the check runs.
	Conclusion string
	// Workflow numbers the workflow of an Actions job. With 0, the check is another App's, and Log is its output.
	Workflow int64
	Log      string
}

// AddCheckRun reports a result on GitHub. Each is in a run of its own.
func (r *Repo) AddCheckRun(commit string, run CheckRun) {
	r.f.tb.Helper()
	r.f.standIn().addCheckRun(r, commit, run)
}

// DeleteRevision removes the body's nth text, counted from the original at 0, from GitHub's edit history.
func (i *Issue) DeleteRevision(n int) {
	i.f.tb.Helper()
	s := i.f.standIn()
	defer s.lock()()
	s.issueOf(i).revisions[n].deleted = true
}
