package forgetest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// protectedFile is in a repository's folder, and has a pattern of protected branches on each line.
const protectedFile = "protected"

const protectionHook = `#!/bin/sh
[ -f ` + protectedFile + ` ] || exit 0
while read -r pattern; do
	case $1 in refs/heads/$pattern)
		echo "error: GH006: Protected branch update failed for $1." >&2
		exit 1
	esac
done <` + protectedFile + "\n"

// createRepo makes an empty repository, or a fork of parent.
func (s *standIn) createRepo(owner *account, name string, parent *repository) (*repository, error) {
	repo := &repository{id: s.nextID(), owner: owner, name: name, parent: parent, access: map[*account]Access{}}
	repo.dir = filepath.Join(s.dir, fmt.Sprint(repo.id))
	args := []string{"init", "--bare", "--template=", "--initial-branch", DefaultBranch, repo.dir}
	if parent != nil {
		args, repo.private = []string{"clone", "--bare", "--template=", parent.dir, repo.dir}, parent.private
	}
	if _, err := runGit(s.dir, "", args...); err != nil {
		return nil, err
	}
	if _, err := repo.git("config", "receive.hideRefs", "refs/pull"); err != nil {
		return nil, err
	}
	if err := os.Mkdir(filepath.Join(repo.dir, "hooks"), 0o700); err != nil {
		return nil, err
	}
	s.repos[strings.ToLower(repo.fullName())] = repo
	return repo, os.WriteFile(filepath.Join(repo.dir, "hooks", "update"), []byte(protectionHook), 0o700)
}

func (r *repository) git(args ...string) (string, error) {
	output, err := runGit(r.dir, "", args...)
	return strings.TrimSuffix(output, "\n"), err
}

// branches returns the tips by their names.
func (r *repository) branches() (map[string]string, error) {
	tips := map[string]string{}
	if r.deleted {
		return tips, nil
	}
	output, err := r.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
	for line := range strings.Lines(output) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		tips[name] = commit
	}
	return tips, err
}

// followBranches moves the open pull requests whose head is in repo, and closes those whose branch has gone.
func (s *standIn) followBranches(repo *repository) error {
	tips, err := repo.branches()
	if err != nil {
		return err
	}
	issues := repo.issues
	if repo.parent != nil {
		issues = append(issues[:len(issues):len(issues)], repo.parent.issues...)
	}
	for _, issue := range issues {
		if issue.pull == nil || !issue.open || issue.pull.headRepo != repo || tips[issue.pull.head] == issue.pull.headCommit {
			continue
		}
		issue.updated = now()
		if tips[issue.pull.head] == "" {
			issue.open = false
		} else if err := issue.moveHead(tips[issue.pull.head]); err != nil {
			return err
		}
	}
	return nil
}

func (i *issue) moveHead(commit string) (err error) {
	i.pull.headCommit = commit
	if _, err := i.repo.git("fetch", i.pull.headRepo.dir, fmt.Sprintf("+%s:refs/pull/%d/head", commit, i.number)); err != nil {
		return err
	}
	i.pull.baseCommit, err = i.repo.git("rev-parse", "refs/heads/"+i.pull.base)
	return err
}

// serveGit answers git's smart HTTP protocol.
func (s *standIn) serveGit(w http.ResponseWriter, r *http.Request) {
	pushing := r.URL.Query().Get("service") == "git-receive-pack" || r.PathValue("rest") == "git-receive-pack"
	repo, status, message := s.admitGit(r, pushing)
	if repo == nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, message, status)
		return
	}
	// CGI takes no chunked body.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request := r.Clone(r.Context())
	request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	request.URL.Path = "/" + filepath.Base(repo.dir) + "/" + r.PathValue("rest")
	program, _ := exec.LookPath("git") // it has made the repository
	backend := cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Dir: s.dir, Stderr: io.Discard,
		Env: append(gitEnv(), "GIT_PROJECT_ROOT="+s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=someone"),
	}
	// The answer waits until the pull requests have followed the push.
	answer := httptest.NewRecorder()
	backend.ServeHTTP(answer, request)
	if pushing && r.Method == http.MethodPost {
		defer s.lock()()
		if err := s.followBranches(repo); err != nil {
			s.tb.Error(err)
		}
	}
	relay(w, answer)
}

// admitGit returns the repository, or else the refusal.
func (s *standIn) admitGit(r *http.Request, pushing bool) (_ *repository, status int, message string) {
	defer s.lock()()
	_, secret, signedIn := r.BasicAuth()
	user := s.accountWith(secret)
	repo := s.findRepo(r.PathValue("owner"), strings.TrimSuffix(r.PathValue("repo"), ".git"))
	visible := repo != nil && repo.accessOf(user) != ""
	switch {
	case user == nil && (signedIn || pushing || !visible):
		return nil, http.StatusUnauthorized, "Invalid username or token."
	case !visible:
		return nil, http.StatusNotFound, "Repository not found."
	case pushing && !repo.canPush(user):
		return nil, http.StatusForbidden, fmt.Sprintf("Permission to %s.git denied to %s.", repo.fullName(), user.login)
	case pushing && repo.archived:
		return nil, http.StatusForbidden, "This repository was archived so it is read-only."
	}
	return repo, 0, ""
}
