// Package forgetest gives tests a forge on loopback: a real Gitea, or a stand-in for GitHub, behind one API.
//
// The code under test reaches the forge at Forge.URL, which is a proxy that the test can watch and interrupt.
// What the test does as a person goes round that proxy, and fails the test if the forge refuses it.
package forgetest

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/gitea"
	"github.com/belay/belay/internal/forge/github"
)

// Forge is one test's view of a forge.
type Forge struct {
	*Proxy
	Kind forge.Kind
	// URL is the web address for the code under test.
	URL string

	tb        testing.TB
	directURL string
	driver    driver
}

// driver does what people do on one kind of forge.
type driver interface {
	addUser(login string) *User
	revoke(user *User)

	addRepo(repo *Repo, private bool)
	fork(repo *Repo, user *User, name string)
	grant(repo *Repo, user *User, access Access)
	protect(repo *Repo, pattern string)
	rename(repo *Repo, name string)
	archive(repo *Repo)
	deleteRepo(repo *Repo)
	reportCI(repo *Repo, commit, name string, state forge.CheckState, log string)

	openIssue(repo *Repo, user *User, text forge.Text) int64
	openPull(repo *Repo, user *User, head forge.Branch, text forge.Text) int64
	edit(issue *Issue, user *User, text forge.Text)
	label(issue *Issue, user *User, name string)
	comment(issue *Issue, user *User, body string) int64
	commentMany(issue *Issue, user *User, count int)
	setOpen(issue *Issue, user *User, open bool)
	requestReview(issue *Issue, user, reviewer *User)
	// review leaves the review pending if it has no verdict.
	review(issue *Issue, user *User, verdict forge.Verdict, body string, lines []forge.LineComment)
	reply(issue *Issue, user *User, to forge.LineComment, body string)
	merge(issue *Issue, user *User, style MergeStyle)
}

// Each runs test as the subtests "github", on the stand-in, and "gitea", which is in the slow tier. They run in parallel.
func Each(t *testing.T, test func(t *testing.T, f *Forge)) {
	t.Run("github", func(t *testing.T) {
		t.Parallel()
		test(t, GitHub(t))
	})
	t.Run("gitea", func(t *testing.T) {
		t.Parallel()
		test(t, Gitea(t))
	})
}

// User is an account with a token.
type User struct{ Login, Token string }

// Credential is the user's token.
func (u *User) Credential() forge.Credential { return forge.Credential{Token: u.Token} }

var lastSuffix atomic.Int64

// unique is needed because the tests of a process share one Gitea.
func unique(name string) string { return fmt.Sprintf("%s-%d", name, lastSuffix.Add(1)) }

// User makes an account whose login is name with a number after it.
func (f *Forge) User(name string) *User {
	f.tb.Helper()
	return f.driver.addUser(unique(name))
}

// Revoke makes the user's token invalid. The test can no longer act as that user.
func (f *Forge) Revoke(user *User) {
	f.tb.Helper()
	f.driver.revoke(user)
}

// Client returns a new client that goes through the proxy.
func (f *Forge) Client(credential forge.Credential) forge.Client {
	f.tb.Helper()
	return f.client(f.URL, credential)
}

func (f *Forge) client(url string, credential forge.Credential) forge.Client {
	f.tb.Helper()
	open := github.New
	if f.Kind == forge.Gitea {
		open = gitea.New
	}
	client, err := open(url, credential)
	f.check(err)
	return client
}

func (f *Forge) check(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}
