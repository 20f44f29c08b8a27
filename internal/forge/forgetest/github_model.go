package forgetest

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
)

const botSuffix = "[bot]"

// standIn is the state of a GitHub. Each request and each action holds mu.
type standIn struct {
	tb             testing.TB
	dir, directURL string
	description    *description

	mu     sync.Mutex
	lastID int64
	// accounts and repos are by their names in lower case. A renamed repository is there under its old name too.
	accounts map[string]*account
	repos    map[string]*repository
	tokens   map[string]*token
	// apps are the Apps' bot accounts, by the App's id.
	apps          map[string]*account
	installations []installation
	tokenLife     time.Duration
	// logs are by the secret in their download link.
	logs map[string]string
}

type account struct {
	id    int64
	login string
	// counted is how many requests the rate limit has counted.
	counted int
}

type token struct {
	account *account
	// expires is set only for an installation's token.
	expires time.Time
}

// installation is an App on one repository. Its id is its index plus one.
type installation struct {
	app  *account
	repo *repository
}

type repository struct {
	id                          int64
	owner                       *account
	name, dir                   string
	private, archived, noDrafts bool
	deleted                     bool
	parent                      *repository
	access                      map[*account]Access
	// issues are in the order of their numbers.
	issues    []*issue
	statuses  []status
	checkRuns []checkRun
}

type issue struct {
	forge.Text
	id, number       int64
	repo             *repository
	author           *account
	open             bool
	labels           []string
	created, updated time.Time
	// revisions are the body's texts, from the original on.
	revisions []revision
	events    []event
	comments  []*comment
	// pull is nil for an issue.
	pull *pull
}

type revision struct {
	body    string
	at      time.Time
	deleted bool
}

type event struct {
	id    int64
	kind  string
	actor *account
	at    time.Time
	// details are the fields that only this kind has.
	details object
}

type comment struct {
	id               int64
	author           *account
	body             string
	created, updated time.Time
}

type pull struct {
	headRepo               *repository
	head, base             string
	headCommit, baseCommit string
	mergeCommit            string
	draft                  bool
	reviews                []*review
	lines                  []*lineComment
}

type review struct {
	comment
	state, commit string
}

type lineComment struct {
	comment
	forge.Place
	review       *review
	replyTo      int64
	commit, hunk string
}

type status struct {
	id                                        int64
	commit, context, state, description, link string
	creator                                   *account
	at                                        time.Time
}

// checkRun's id is also that of its suite, its workflow run and its job.
type checkRun struct {
	CheckRun
	id     int64
	commit string
	at     time.Time
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func (s *standIn) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *standIn) nextID() int64 {
	s.lastID++
	return s.lastID
}

func (s *standIn) account(login string) *account { return s.accounts[strings.ToLower(login)] }

// findRepo returns nil if there is no such repository.
func (s *standIn) findRepo(owner, name string) *repository {
	if repo := s.repos[strings.ToLower(owner+"/"+name)]; repo != nil && !repo.deleted {
		return repo
	}
	return nil
}

func (r *repository) fullName() string { return r.owner.login + "/" + r.name }

// accessOf is empty for an account that cannot see the repository. A nil account has not signed in.
func (r *repository) accessOf(account *account) Access {
	switch {
	case account == r.owner:
		return Admin
	case r.access[account] != "":
		return r.access[account]
	case !r.private:
		return Read
	}
	return ""
}

func (r *repository) canPush(account *account) bool {
	return r.accessOf(account) == Write || r.accessOf(account) == Admin
}

func (s *standIn) addIssue(repo *repository, author *account, text forge.Text) *issue {
	added := &issue{
		Text: text, id: s.nextID(), number: int64(len(repo.issues) + 1), repo: repo, author: author, open: true,
		created: now(), updated: now(), revisions: []revision{{body: text.Body, at: now()}},
	}
	repo.issues = append(repo.issues, added)
	return added
}

func (s *standIn) addEvent(issue *issue, actor *account, kind string, details object) {
	issue.events = append(issue.events, event{id: s.nextID(), kind: kind, actor: actor, at: now(), details: details})
	issue.updated = now()
}

func (s *standIn) newComment(author *account, body string) comment {
	return comment{id: s.nextID(), author: author, body: body, created: now(), updated: now()}
}

func (s *standIn) addComment(issue *issue, author *account, body string) *comment {
	added := new(s.newComment(author, body))
	issue.comments, issue.updated = append(issue.comments, added), now()
	return added
}

func (s *standIn) setTitle(issue *issue, actor *account, title string) {
	if title != issue.Title {
		s.addEvent(issue, actor, "renamed", object{"rename": object{"from": issue.Title, "to": title}})
		issue.Title = title
	}
}

// maxRevisions is how many GitHub keeps: the original, and the newest.
const maxRevisions = 100

func (i *issue) setBody(body string) {
	if body != i.Body {
		i.Body, i.updated, i.revisions = body, now(), append(i.revisions, revision{body: body, at: now()})
	}
	if len(i.revisions) > maxRevisions {
		i.revisions = slices.Delete(i.revisions, 1, 2)
	}
}
