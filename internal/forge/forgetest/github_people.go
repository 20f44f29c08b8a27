package forgetest

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/forge"
)

func (s *standIn) check(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *standIn) repoOf(repo forge.Repo) *repository {
	s.tb.Helper()
	found := s.findRepo(repo.Owner, repo.Name)
	if found == nil {
		s.tb.Fatalf("there is no repository %s", repo)
	}
	return found
}

func (s *standIn) issueOf(i *Issue) *issue {
	s.tb.Helper()
	repo := s.repoOf(i.Repo.Repo)
	if i.Number < 1 || i.Number > int64(len(repo.issues)) {
		s.tb.Fatalf("%s has no issue %d", i.Repo, i.Number)
	}
	return repo.issues[i.Number-1]
}

func (s *standIn) addUser(login string) *User {
	defer s.lock()()
	added, secret := &account{id: s.nextID(), login: login}, "ghp_"+rand.Text()
	s.accounts[strings.ToLower(login)], s.tokens[secret] = added, &token{account: added}
	return &User{Login: login, Token: secret}
}

// revoke also takes the tokens that an App has minted.
func (s *standIn) revoke(user *User) {
	defer s.lock()()
	maps.DeleteFunc(s.tokens, func(_ string, token *token) bool { return token.account.login == user.Login })
}

func (s *standIn) addRepo(repo *Repo, private bool) {
	defer s.lock()()
	added, err := s.createRepo(s.account(repo.Owner), repo.Name, nil)
	s.check(err)
	added.private = private
}

func (s *standIn) fork(repo *Repo, user *User, name string) {
	defer s.lock()()
	_, err := s.createRepo(s.account(user.Login), name, s.repoOf(repo.Repo))
	s.check(err)
}

func (s *standIn) grant(repo *Repo, user *User, access Access) {
	defer s.lock()()
	installed := installation{app: s.account(user.Login), repo: s.repoOf(repo.Repo)}
	installed.repo.access[installed.app] = access
	if strings.HasSuffix(user.Login, botSuffix) && !slices.Contains(s.installations, installed) {
		s.installations = append(s.installations, installed)
	}
}

func (s *standIn) protect(repo *Repo, pattern string) {
	defer s.lock()()
	path := filepath.Join(s.repoOf(repo.Repo).dir, protectedFile)
	patterns, _ := os.ReadFile(path) // there is no file before the first pattern
	s.check(os.WriteFile(path, append(patterns, pattern+"\n"...), 0o600))
}

func (s *standIn) rename(repo *Repo, name string) {
	defer s.lock()()
	renamed := s.repoOf(repo.Repo)
	renamed.name = name
	s.repos[strings.ToLower(renamed.fullName())] = renamed
}

func (s *standIn) archive(repo *Repo) {
	defer s.lock()()
	s.repoOf(repo.Repo).archived = true
}

func (s *standIn) deleteRepo(repo *Repo) {
	defer s.lock()()
	deleted := s.repoOf(repo.Repo)
	deleted.deleted = true
	s.check(s.followBranches(deleted))
}

func (s *standIn) reportCI(repo *Repo, commit, name string, state forge.CheckState, log string) {
	conclusion := map[forge.CheckState]string{forge.CheckPassed: "success", forge.CheckFailed: "failure"}[state]
	s.addCheckRun(repo, commit, CheckRun{Name: name, Conclusion: conclusion, Workflow: 1 + int64(crc32.ChecksumIEEE([]byte(name))), Log: log})
}

func (s *standIn) addCheckRun(repo *Repo, commit string, run CheckRun) {
	defer s.lock()()
	found := s.repoOf(repo.Repo)
	found.checkRuns = append(found.checkRuns, checkRun{CheckRun: run, id: s.nextID(), commit: commit, at: now()})
}

func (s *standIn) openIssue(repo *Repo, user *User, text forge.Text) int64 {
	defer s.lock()()
	return s.addIssue(s.repoOf(repo.Repo), s.account(user.Login), text).number
}

func (s *standIn) openPull(repo *Repo, user *User, head forge.Branch, text forge.Text) int64 {
	defer s.lock()()
	opened, err := s.addPull(s.repoOf(repo.Repo), s.account(user.Login), text, &pull{
		headRepo: s.repoOf(head.Repo), head: head.Name, base: DefaultBranch,
	})
	s.check(err)
	return opened.number
}

func (s *standIn) edit(i *Issue, user *User, text forge.Text) {
	defer s.lock()()
	if text.Title != "" {
		s.setTitle(s.issueOf(i), s.account(user.Login), text.Title)
	}
	if text.Body != "" {
		s.issueOf(i).setBody(text.Body)
	}
}

func (s *standIn) label(i *Issue, user *User, name string) {
	defer s.lock()()
	if issue := s.issueOf(i); !slices.Contains(issue.labels, name) {
		issue.labels = append(issue.labels, name)
		s.addEvent(issue, s.account(user.Login), "labeled", object{"label": object{"name": name, "color": "cccccc"}})
	}
}

func (s *standIn) comment(i *Issue, user *User, body string) int64 {
	defer s.lock()()
	return s.addComment(s.issueOf(i), s.account(user.Login), body).id
}

func (s *standIn) commentMany(i *Issue, user *User, count int) {
	for n := range count {
		s.comment(i, user, fmt.Sprint("Comment ", n+1))
	}
}

func (s *standIn) setOpen(i *Issue, _ *User, open bool) {
	defer s.lock()()
	issue := s.issueOf(i)
	issue.open, issue.updated = open, now()
	if open && issue.pull != nil {
		s.check(s.followBranches(issue.pull.headRepo))
	}
}

func (s *standIn) requestReview(i *Issue, user, reviewer *User) {
	defer s.lock()()
	requester, links := s.account(user.Login), site(s.directURL)
	s.addEvent(s.issueOf(i), requester, "review_requested", object{
		"review_requester": links.user(requester), "requested_reviewer": links.user(s.account(reviewer.Login)),
	})
}

func (s *standIn) review(i *Issue, user *User, verdict forge.Verdict, body string, lines []forge.LineComment) {
	defer s.lock()()
	state := pendingReview
	if verdict != "" {
		state = strings.ToUpper(string(verdict))
	}
	_, err := s.addReview(s.issueOf(i), s.account(user.Login), state, forge.ReviewDraft{Body: body, Lines: lines})
	s.check(err)
}

func (s *standIn) reply(i *Issue, user *User, to forge.LineComment, body string) {
	defer s.lock()()
	_, err := s.addReply(s.issueOf(i), s.account(user.Login), to.ThreadID, body)
	s.check(err)
}

func (s *standIn) merge(i *Issue, _ *User, style MergeStyle) {
	defer s.lock()()
	s.check(s.mergePull(s.issueOf(i), style))
}
