package forgetest

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"
)

// gitEnv keeps the machine's own settings out.
func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=Forge", "GIT_AUTHOR_EMAIL=forge@example.com", "GIT_COMMITTER_NAME=Forge", "GIT_COMMITTER_EMAIL=forge@example.com",
		"GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false",
		"GIT_CONFIG_KEY_1=receive.autogc", "GIT_CONFIG_VALUE_1=false", "GIT_CONFIG_KEY_2=core.fsync", "GIT_CONFIG_VALUE_2=none",
	}
}

func runGit(dir, input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command("git", args...)
	command.Dir, command.Env, command.Stdin, command.Stderr = dir, gitEnv(), strings.NewReader(input), &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, &stderr)
	}
	return string(output), nil
}

// git runs in the repository's local copy. The caller holds gitMu.
func (r *Repo) git(input string, args ...string) string {
	r.f.tb.Helper()
	if r.gitDir == "" {
		r.gitDir = r.f.tb.TempDir()
		r.git("", "init", "--bare", "--template=")
	}
	output, err := runGit(r.gitDir, input, args...)
	r.f.check(err)
	return output
}

// DirectRemote is the address for git with the user's token in it. It goes round the proxy.
func (r *Repo) DirectRemote(user *User) string {
	return strings.Replace(r.GitURL(r.f.directURL), "://", "://"+url.UserPassword("x-access-token", user.Token).String()+"@", 1)
}

func (r *Repo) fetch() {
	r.f.tb.Helper()
	r.git("", "fetch", "--prune", r.DirectRemote(r.Admin), "+refs/heads/*:refs/heads/*", "+refs/pull/*:refs/pull/*")
}

// Git runs git in a bare copy that has the branches and refs/pull/N/head as they are now, and returns its output.
func (r *Repo) Git(args ...string) string {
	r.f.tb.Helper()
	r.gitMu.Lock()
	defer r.gitMu.Unlock()
	r.fetch()
	return r.git("", args...)
}

// File returns a file of a branch or commit.
func (r *Repo) File(revision, path string) string {
	r.f.tb.Helper()
	return r.Git("show", revision+":"+path)
}

// Tip returns the commit that a branch is at, or "" if there is no such branch.
func (r *Repo) Tip(branch string) string {
	r.f.tb.Helper()
	r.gitMu.Lock()
	defer r.gitMu.Unlock()
	commit, _, _ := strings.Cut(r.git("", "ls-remote", r.DirectRemote(r.Admin), "refs/heads/"+branch), "\t")
	return commit
}

// Push adds a commit that writes those files, and returns it. A new branch starts from the default branch.
// Gitea marks a pull request as updated, and moves its refs/pull/N/head, a moment after the push has returned.
func (r *Repo) Push(user *User, branch string, files Files) string {
	r.f.tb.Helper()
	r.gitMu.Lock()
	defer r.gitMu.Unlock()
	r.fetch()
	var script strings.Builder
	message := "Change " + branch
	fmt.Fprintf(&script, "commit refs/heads/%s\nmark :1\ncommitter %s <person@example.com> %d +0000\ndata %d\n%s\n",
		branch, user.Login, time.Now().Unix(), len(message), message)
	for _, parent := range []string{branch, DefaultBranch} {
		if commit, err := runGit(r.gitDir, "", "rev-parse", "--verify", "refs/heads/"+parent); err == nil {
			script.WriteString("from " + commit)
			break
		}
	}
	for path, text := range files {
		fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", path, len(text), text)
	}
	commit := strings.TrimSpace(r.git(script.String()+"\nget-mark :1\n", "fast-import", "--quiet"))
	r.git("", "push", r.DirectRemote(user), commit+":refs/heads/"+branch)
	return commit
}

// DeleteBranch deletes a branch. Both forges then close its pull requests.
func (r *Repo) DeleteBranch(user *User, branch string) {
	r.f.tb.Helper()
	r.gitMu.Lock()
	defer r.gitMu.Unlock()
	r.git("", "push", r.DirectRemote(user), ":refs/heads/"+branch)
}
