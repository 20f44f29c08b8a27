package forgetest

import (
	"cmp"
	"sync"
	"time"

	"github.com/belay/belay/internal/forge"
)

// DefaultBranch is that of every repository.
const DefaultBranch = "main"

// Files are texts by their paths.
type Files map[string]string

// RepoOptions describe a new repository. By default it is public, is named "project", and holds a README.md.
type RepoOptions struct {
	Name    string
	Private bool
	Files   Files
}

// Access is what a collaborator may do.
type Access string

// The levels of access.
const (
	Read  Access = "read"
	Write Access = "write"
	Admin Access = "admin"
)

// Repo is a repository on the forge.
type Repo struct {
	forge.Repo
	// Admin is the user who owns it.
	Admin *User

	f *Forge
	// gitMu guards the local copy in gitDir.
	gitMu  sync.Mutex
	gitDir string
}

// Repo makes a repository with one commit.
func (f *Forge) Repo(owner *User, options RepoOptions) *Repo {
	f.tb.Helper()
	repo := f.RepoOf(owner, cmp.Or(options.Name, "project"))
	f.driver.addRepo(repo, options.Private)
	if len(options.Files) == 0 {
		options.Files = Files{"README.md": "# Project\n"}
	}
	repo.Push(owner, DefaultBranch, options.Files)
	return repo
}

// RepoOf returns a repository that exists already, such as a fork that the code under test has made.
func (f *Forge) RepoOf(owner *User, name string) *Repo {
	return &Repo{Repo: forge.Repo{Owner: owner.Login, Name: name}, Admin: owner, f: f}
}

// URL is the repository's web address, through the proxy.
func (r *Repo) URL() string { return r.f.URL + "/" + r.String() }

// Remote is the address for git, through the proxy. It holds no credential.
func (r *Repo) Remote() string { return r.GitURL(r.f.URL) }

// Observer returns the owner's client, which goes round the proxy. The URLs in its answers do too.
func (r *Repo) Observer() forge.Client {
	r.f.tb.Helper()
	return r.f.client(r.f.directURL, r.Admin.Credential())
}

// Grant makes the user a collaborator, or changes their access.
func (r *Repo) Grant(user *User, access Access) {
	r.f.tb.Helper()
	r.f.driver.grant(r, user, access)
}

// Fork makes the user's fork, with that name.
func (r *Repo) Fork(user *User, name string) *Repo {
	r.f.tb.Helper()
	r.f.driver.fork(r, user, name)
	return r.f.RepoOf(user, name)
}

// Protect refuses everyone's pushes to the branches that match a pattern such as "belay/*".
func (r *Repo) Protect(pattern string) {
	r.f.tb.Helper()
	r.f.driver.protect(r, pattern)
}

// Rename changes the repository's name, and r.Name. The old name redirects.
func (r *Repo) Rename(name string) {
	r.f.tb.Helper()
	r.f.driver.rename(r, name)
	r.Name = name
}

// Archive makes the repository read-only.
func (r *Repo) Archive() {
	r.f.tb.Helper()
	r.f.driver.archive(r)
}

// Delete removes the repository.
func (r *Repo) Delete() {
	r.f.tb.Helper()
	r.f.driver.deleteRepo(r)
}

// ReportCI gives a commit the newest result of the job with that name.
// On Gitea, a log comes from a real Actions job, which runs on the branch CIBranch.
func (r *Repo) ReportCI(commit, name string, state forge.CheckState, log string) {
	r.f.tb.Helper()
	r.f.driver.reportCI(r, commit, name, state, log)
}

// Checks lists the results on a commit.
func (r *Repo) Checks(commit string) []forge.Check {
	r.f.tb.Helper()
	checks, err := r.Observer().Checks(r.f.tb.Context(), r.Repo, commit)
	r.f.check(err)
	return checks
}

// Pulls lists the pull requests, open or closed, in no set order.
func (r *Repo) Pulls() []*Issue {
	r.f.tb.Helper()
	all, err := r.Observer().Updated(r.f.tb.Context(), r.Repo, time.Time{})
	r.f.check(err)
	var pulls []*Issue
	for _, issue := range all {
		if issue.IsPull {
			pulls = append(pulls, r.Issue(issue.Number))
		}
	}
	return pulls
}
