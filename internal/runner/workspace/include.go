package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/textfile"
)

// includeFile lists, in the syntax of .gitignore, the ignored files of the user's checkout that a new checkout needs.
const includeFile = ".worktreeinclude"

// The limits on what includeFile can have copied.
const (
	maxIncludedFiles = 1000
	maxIncludedBytes = 100 << 20
)

// includedFile is a regular file of the user's checkout, or a link to one inside it.
type includedFile struct {
	path string
	info fs.FileInfo
}

// includeList returns the patterns. They are those in the user's checkout, with any uncommitted edit, unless the commit
// that is checked out has changed them: it may be an agent's.
func (r *Repository) includeList(ctx context.Context) (string, error) {
	if r.spec.NoIgnoredFiles {
		return "", nil
	}
	s := r.mirror.source
	accepted := r.FileOnBaseBranch(ctx, includeFile)
	if !s.hasCheckout {
		if accepted != "" {
			r.notifyOnce("nothing that " + includeFile + " names is copied, since the project's repository is not a checkout on this machine")
		}
		return "", nil
	}
	content, err := os.ReadFile(filepath.Join(s.location, includeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return textfile.Decode(includeFile, []byte(accepted))
	} else if err != nil {
		return "", err
	}
	var committed strings.Builder
	if s.repo().Stream(ctx, nil, &committed, "cat-file", "blob", "HEAD:"+includeFile) == nil && committed.String() != accepted {
		r.notifyOnce(includeFile + " is read from " + r.baseBranch + ", and the change to it in your checkout holds once it is merged there")
		content = []byte(accepted)
	}
	return textfile.Decode(includeFile, content)
}

// findIncluded lists the files that match the list and that git ignores in the user's checkout, smallest first.
func (r *Repository) findIncluded(ctx context.Context) (files []includedFile, err error) {
	list, err := r.includeList(ctx)
	if err != nil || strings.TrimSpace(list) == "" {
		return nil, err
	}
	if !strings.Contains(list, "\n") {
		list = strings.ReplaceAll(list, "\r", "\n") // git would read these line ends as one pattern
	}
	patterns, err := os.CreateTemp(filepath.Dir(r.mirror.Dir), ".include-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(patterns.Name())
	_, err = patterns.WriteString(list)
	if err := errors.Join(err, patterns.Close()); err != nil {
		return nil, err
	}
	s := r.mirror.source
	matching, err := s.repo().Output(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+patterns.Name())
	if err != nil || matching == "" {
		return nil, err
	}
	ignored, err := s.repo().Output(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	checkout, err := os.OpenRoot(s.location)
	if err != nil {
		return nil, err
	}
	defer checkout.Close()
	isIgnored := setOf(git.Split(ignored))
	var skipped []string
	for _, path := range git.Split(matching) {
		if !isIgnored[path] {
			continue
		}
		if info, err := checkout.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, includedFile{path, info})
		} else {
			skipped = append(skipped, path)
		}
	}
	if len(skipped) > 0 {
		r.notifyOnce(includeFile + " names these, which are not copied since they are not files inside your checkout: " + listPaths(skipped))
	}
	slices.SortStableFunc(files, func(a, b includedFile) int { return cmp.Compare(a.info.Size(), b.info.Size()) })
	return r.withinIncludeLimits(files), nil
}

func (r *Repository) withinIncludeLimits(files []includedFile) []includedFile {
	var total int64
	for i, file := range files {
		if total += file.info.Size(); total > maxIncludedBytes || i == maxIncludedFiles {
			r.notifyOnce(fmt.Sprintf("%s names more than %d files or %d MiB, so the largest are not copied: %s",
				includeFile, maxIncludedFiles, maxIncludedBytes>>20, listPaths(pathsOf(files[i:]))))
			return files[:i]
		}
	}
	return files
}

// includedFor is findIncluded without the files that the commit tracks.
func (r *Repository) includedFor(ctx context.Context, commit string) ([]includedFile, error) {
	files, err := r.findIncluded(ctx)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", includeFile, err)
	} else if len(files) == 0 {
		return nil, nil
	}
	tracked, err := r.mirror.trackedIn(ctx, commit)
	return slices.DeleteFunc(files, func(file includedFile) bool { return tracked[file.path] }), err
}

func (m *mirror) trackedIn(ctx context.Context, commit string) (map[string]bool, error) {
	listing, err := m.Output(ctx, "ls-tree", "-r", "-z", "--name-only", commit)
	return setOf(git.Split(listing)), err
}

// CopyIncluded copies the files that the user's .worktreeinclude names into a checkout of the commit.
func (r *Repository) CopyIncluded(ctx context.Context, dir, commit string) error {
	files, err := r.includedFor(ctx, commit)
	if err == nil {
		_, err = r.copyFiles(files, dir)
	}
	return err
}

// copyFiles returns the paths that it has written. It keeps a file in dir that is no older than the user's.
func (r *Repository) copyFiles(files []includedFile, dir string) (copied []string, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	from, err := os.OpenRoot(r.mirror.source.location)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	for _, file := range files {
		if existing, err := to.Lstat(file.path); err == nil && !existing.ModTime().Before(file.info.ModTime()) {
			continue
		}
		if err := file.copy(from, to); err != nil {
			r.notifyOnce(fmt.Sprintf("%s, which %s names, is not copied: %v", file.path, includeFile, err))
		} else {
			copied = append(copied, file.path)
		}
	}
	return copied, nil
}

// copy follows no link in the destination, through which the file would get another name there.
func (f includedFile) copy(from, to *os.Root) error {
	for dir := filepath.Dir(f.path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := to.Lstat(dir); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is not a folder on the branch", dir)
		}
	}
	source, err := from.Open(f.path)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := to.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	if err := to.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	target, err := to.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, io.LimitReader(source, f.info.Size()))
	if err = errors.Join(err, target.Close()); err != nil {
		return errors.Join(err, to.Remove(f.path))
	}
	// With the user's time, the file is not taken for one that the agent wrote.
	return to.Chtimes(f.path, f.info.ModTime(), f.info.ModTime())
}

// notifyOnce keeps a check's checkout from repeating what was said of the workspace.
func (r *Repository) notifyOnce(line string) {
	if !slices.Contains(r.notified, line) {
		r.notified = append(r.notified, line)
		r.spec.notify(line)
	}
}

func pathsOf(files []includedFile) (paths []string) {
	for _, file := range files {
		paths = append(paths, file.path)
	}
	return paths
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func listPaths(paths []string) string {
	const most = 20
	paths = slices.Sorted(slices.Values(paths))
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}
