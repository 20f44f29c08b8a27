// Package gitrelay serves git dependencies to a sandbox, which has none of the user's git credentials.
//
// The sandbox's git is told to rewrite the user's URL prefixes to the relay. The relay fetches a repository with the
// user's own git, so that rewrites, credential helpers and SSH keys all work, and serves a read-only copy of it.
package gitrelay

import (
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/registry"
)

// Withheld is the answer to a request for a repository that only the user's credentials could fetch.
const Withheld = "Belay has not fetched this repository with the user's git credentials"

// Relay is an http.Handler for one run.
type Relay struct {
	// URL is where the sandbox reaches the relay.
	URL string
	// Dir holds the project's copies, which last from run to run.
	Dir      string
	Rewrites []registry.Rewrite
	// Fetched is called after each fetch from the user's side, with its error.
	Fetched func(address string, err error)
	// Mask hides the user's credentials in git's messages.
	Mask func(string) string

	// keys maps each valid key to whether it may fetch.
	keys sync.Map
}

// Grant returns the git settings, as keys and values, that lead a sandbox's git to the relay until revoke is called.
// Without mayFetch, it is served only the copies that the relay has already.
func (r *Relay) Grant(mayFetch bool) (settings [][2]string, revoke func()) {
	key := rand.Text()
	r.keys.Store(key, mayFetch)
	for i, rewrite := range r.Rewrites {
		base := fmt.Sprintf("%s/%s/%d/-", r.URL, key, i)
		if placeOf(rewrite.Base) == "" {
			base = rewrite.Base // it changes only the scheme, and so could lead anywhere
		}
		settings = append(settings, [2]string{"url." + base + ".insteadOf", rewrite.Prefix})
	}
	return settings, func() { r.keys.Delete(key) }
}

var (
	// requestPath matches the key, the rewrite's number, the rest of the repository's URL and git's own part.
	requestPath = regexp.MustCompile(`^/(\w+)/(\d+)/-([^[:cntrl:]?#%\\]*?)/(info/refs|git-upload-pack)$`)
	// place matches a URL's scheme and host, the host of host:path, or the root of a path.
	place = regexp.MustCompile(`^(\w[\w+.-]*://[^/]+|file:///|[^/:]+:|/)`)
)

// placeOf returns the start of an address that says which machine it is on, or "" if it does not say.
func placeOf(address string) string {
	if strings.HasSuffix(address, "://") {
		return ""
	}
	return place.FindString(address)
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	match := requestPath.FindStringSubmatch(request.URL.Path)
	if match == nil {
		http.NotFound(w, request)
		return
	}
	mayFetch, granted := r.keys.Load(match[1])
	number, err := strconv.Atoi(match[2])
	if !granted || err != nil || number >= len(r.Rewrites) {
		http.NotFound(w, request)
		return
	}
	rewrite, rest, advertise := r.Rewrites[number], match[3], match[4] == "info/refs"
	if at := placeOf(rewrite.Base); at == "" || placeOf(rewrite.Base+rest) != at || slices.Contains(strings.Split(rest, "/"), "..") {
		http.Error(w, "The URL leads out of what the user's git rewrites.", http.StatusForbidden)
		return
	}
	address := rewrite.Prefix + rest
	kept := filepath.Join(r.Dir, manifest.Digest([]byte(address))[:32]+".git")
	isFetch := !advertise || request.URL.Query().Get("service") == "git-upload-pack"
	if advertise && isFetch && mayFetch == true {
		err := r.fetch(request.Context(), address, kept)
		r.Fetched(address, err)
		if err != nil {
			http.Error(w, r.Mask("The user's git could not fetch "+address+": "+err.Error()), http.StatusBadGateway)
			return
		}
	}
	if _, missing := os.Stat(kept); missing == nil && isFetch {
		uploadPack(w, request, kept, advertise)
		return
	}
	// The sandbox may try for itself, with no credentials and within its allowed hosts.
	for _, direct := range []string{rewrite.Base + rest, address} {
		if advertise && (strings.HasPrefix(direct, "https://") || strings.HasPrefix(direct, "http://")) {
			http.Redirect(w, request, direct+"/info/refs?"+request.URL.RawQuery, http.StatusFound)
			return
		}
	}
	http.Error(w, Withheld+": "+address, http.StatusForbidden)
}

// fetch makes or updates the copy of a repository.
func (r *Relay) fetch(ctx context.Context, address, kept string) error {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return err
	}
	lock, err := proc.Lock(ctx, r.Dir, nil)
	if err != nil {
		return err
	}
	defer lock.Close()
	// Under a supervisor git has no terminal to prompt on, and ends with the runner.
	run := func(args ...string) error {
		stderr := &proc.Tail{}
		err := proc.Run(ctx, proc.Spec{
			Argv: append([]string{"git", "-c", "core.hooksPath=" + os.DevNull, "-c", "gc.auto=0"}, args...),
			Env:  git.Environ(), Dir: "/", Stderr: stderr, Locks: []*os.File{lock},
		})
		if _, exited := errors.AsType[*proc.ExitError](err); exited {
			return errors.New(git.WithoutCredentials(stderr.LastLine()))
		}
		return err
	}
	if _, missing := os.Stat(kept); missing == nil {
		if err := git.RemoveLocks(kept); err != nil {
			return err
		}
		return run("--git-dir", kept, "fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", address,
			"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	}
	staging := kept + ".new"
	if err := proc.RemoveTree(staging); err != nil {
		return err
	}
	if err := run("clone", "--quiet", "--bare", "--no-local", "--template=", "--", address, staging); err != nil {
		return err
	}
	return os.Rename(staging, kept)
}

// uploadPack answers a request of git's smart HTTP protocol.
func uploadPack(w http.ResponseWriter, request *http.Request, dir string, advertise bool) {
	version := request.Header.Get("Git-Protocol")
	args, body := []string{"upload-pack", "--stateless-rpc"}, io.Reader(request.Body)
	if request.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if body, err = gzip.NewReader(body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
	if advertise {
		args = append(args, "--advertise-refs")
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		if !strings.Contains(version, "version=2") {
			_, _ = io.WriteString(w, "001e# service=git-upload-pack\n0000") // the next write fails too
		}
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // git may answer before it has read all
	repo := git.Bare(dir).WithEnv("GIT_PROTOCOL=" + version).WithConfig("uploadpack.allowReachableSHA1InWant=true")
	_ = repo.Stream(request.Context(), body, w, append(args, dir)...) // the client notices an answer that breaks off
}
