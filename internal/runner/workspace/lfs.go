package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
)

// lfsStore is the folder in which Git LFS keeps a repository's objects.
type lfsStore string

func (s lfsStore) path(oid string) string { return filepath.Join(string(s), git.LFSObjectPath(oid)) }

func (m *mirror) lfsStore() lfsStore { return lfsStore(filepath.Join(m.Dir, "lfs")) }

func (s source) lfsStore() lfsStore {
	dir := cmp.Or(s.config["lfs.storage"], "lfs")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.gitDir, dir)
	}
	return lfsStore(dir)
}

// copyFrom copies an LFS object into s from the store at the relative path store under dir. An agent may control dir,
// so symlinks may not lead out of it, and the content is verified against oid.
func (s lfsStore) copyFrom(dir, store, oid string) error {
	if exists(s.path(oid)) {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	from, err := root.OpenFile(filepath.Join(store, git.LFSObjectPath(oid)), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(filepath.Dir(s.path(oid)), 0o755); err != nil {
		return err
	}
	to, err := os.CreateTemp(string(s), "incoming-")
	if err != nil {
		return err
	}
	defer os.Remove(to.Name())
	digest := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, digest), from)
	if err := errors.Join(err, to.Chmod(0o644), to.Sync(), to.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != oid {
		return fmt.Errorf("the LFS object %s is damaged", git.Short(oid))
	}
	return os.Rename(to.Name(), s.path(oid))
}

// usesLFS reports whether a .gitattributes file in any of the commits uses the LFS filter.
func usesLFS(ctx context.Context, repo git.Repo, commits []string) bool {
	args := slices.Concat([]string{"grep", "--quiet", "--fixed-strings", "filter=lfs"}, commits, []string{"--", "*.gitattributes"})
	return repo.Run(ctx, args...) == nil
}

// lfsRemote returns the repository configured to transfer LFS objects, with super.url as its origin. Only the user's
// settings or the .lfsconfig of a trusted commit can select another LFS server.
func (m *mirror) lfsRemote(ctx context.Context, super superproject) git.Repo {
	repo := m.withSourcesAccess(super.repo).WithConfig("remote.origin.url=" + super.url)
	server := cmp.Or(super.config["lfs.url"], super.config["remote.origin.lfsurl"])
	for _, commit := range super.trusted {
		declared, _ := super.repo.Config(ctx, "--no-includes", "--blob", commit+":.lfsconfig") // most repositories lack this file
		server = cmp.Or(server, declared["lfs.url"])
	}
	if server != "" {
		repo = repo.WithConfig("lfs.url=" + server)
	}
	return repo
}

func (m *mirror) transferLFS(ctx context.Context, super superproject, lease *proc.Lease, args ...string) error {
	// Git LFS logs its environment on a failure. Remove the logs, since they may contain credentials and agents can
	// read the mirror.
	defer os.RemoveAll(filepath.Join(super.repo.Dir, "lfs", "logs"))
	_, err := transfer(ctx, m.lfsRemote(ctx, super), lease, append([]string{"lfs"}, args...)...)
	return err
}

// fetchLFS fetches the LFS objects of the wanted commits into the mirror. It copies them from local, the user's own
// store, where possible.
func (m *mirror) fetchLFS(ctx context.Context, super superproject, local lfsStore) (notes []string) {
	if !usesLFS(ctx, super.repo, super.wanted) {
		return nil
	}
	if !git.HasLFS() {
		return []string{"Git LFS is not installed on this machine, so LFS files are pointers, and changes to them are held back."}
	}
	store := lfsStore(filepath.Join(super.repo.Dir, "lfs"))
	for _, commit := range super.wanted {
		listing, err := super.repo.Output(ctx, "lfs", "ls-files", "--long", commit)
		complete := true
		for line := range strings.Lines(listing) {
			if oid, _, _ := strings.Cut(line, " "); git.IsID(oid) && !exists(store.path(oid)) {
				complete = local != "" && store.copyFrom(string(local), ".", oid) == nil && complete
			}
		}
		if err == nil && !complete {
			err = m.transferLFS(ctx, super, nil, "fetch", "origin", commit)
		}
		if err != nil {
			notes = []string{fmt.Sprintf("Some Git LFS files could not be fetched, so they are pointers: %v.", err)}
		}
	}
	return notes
}

// lfsObjectsIn lists the LFS objects that the pointers among the git objects name.
func (m *mirror) lfsObjectsIn(ctx context.Context, ids []string) ([]string, error) {
	pointers, err := m.LFSPointers(ctx, ids)
	return slices.Compact(slices.Sorted(maps.Values(pointers))), err
}

// sendLFS uploads those of the LFS objects that the mirror has. It must be called before the commits that point to them
// are pushed.
func (r *Repository) sendLFS(ctx context.Context, lease *proc.Lease, oids []string) error {
	m := r.mirror
	if !m.source.isPath() {
		return r.uploadLFS(ctx, lease, cmp.Or(m.forge.PushURL, m.source.location), oids)
	}
	for _, oid := range m.lfsStore().having(oids) {
		if err := m.source.lfsStore().copyFrom(string(m.lfsStore()), ".", oid); err != nil {
			return err
		}
	}
	return nil
}

// uploadLFS sends those of the LFS objects that the mirror has to the repository at url.
func (r *Repository) uploadLFS(ctx context.Context, lease *proc.Lease, url string, oids []string) error {
	for batch := range slices.Chunk(r.mirror.lfsStore().having(oids), 500) {
		top := r.top(ctx)
		top.url = url
		if err := r.mirror.transferLFS(ctx, top, lease, append([]string{"push", "--object-id", "origin"}, batch...)...); err != nil {
			return err
		}
	}
	return nil
}

func (s lfsStore) having(oids []string) []string {
	return slices.DeleteFunc(slices.Clone(oids), func(oid string) bool { return !exists(s.path(oid)) })
}
