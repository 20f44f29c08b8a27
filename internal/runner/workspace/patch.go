package workspace

import (
	"context"
	"io"
)

// Patch returns up to limit bytes of the branch's changes since it started, from the mirror.
func (w *Workspace) Patch(ctx context.Context, limit int64) ([]byte, error) {
	if w.mirror == nil || w.branch.kept == w.branch.base {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Plumbing, so that none of the host's settings changes the format or runs a program.
	git := w.mirror.command(ctx, "-c", "core.quotePath=false", "diff-tree", "--patch", "--find-renames", w.branch.base, w.branch.kept)
	output, err := git.StdoutPipe()
	if err == nil {
		err = git.Start()
	}
	if err != nil {
		return nil, err
	}
	patch, _ := io.ReadAll(io.LimitReader(output, limit)) // Wait says why it broke off
	if int64(len(patch)) == limit {
		cancel()
		_ = git.Wait() // it was stopped
		return patch, nil
	}
	return patch, git.Wait()
}
