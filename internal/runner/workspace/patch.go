package workspace

import (
	"context"
	"errors"
	"io"
)

// Patch returns up to limit bytes of the branch's own changes, from the mirror.
func (w *Workspace) Patch(ctx context.Context, limit int) ([]byte, error) {
	if w.Repository == nil || w.branch.local == w.branch.base {
		return nil, nil
	}
	m, b := w.mirror, w.branch
	fork := m.ForkPoint(ctx, b.base, b.target, b.local)
	return firstBytes(limit, func(to io.Writer) error {
		// diff-tree is a plumbing command, so the host's settings cannot change the format or run a diff program.
		return m.Stream(ctx, nil, to, "-c", "core.quotePath=false", "diff-tree", "--patch", "--find-renames", fork, b.local)
	})
}

// firstBytes returns the first limit bytes that write produces. Further writes fail, and that error is ignored.
func firstBytes(limit int, write func(io.Writer) error) ([]byte, error) {
	output, input := io.Pipe()
	written := make(chan error, 1)
	go func() {
		written <- write(input)
		_ = input.Close()
	}()
	text, _ := io.ReadAll(io.LimitReader(output, int64(limit))) // write returns any error that matters
	output.CloseWithError(errors.New("the limit is reached"))
	if err := <-written; len(text) < limit {
		return text, err
	}
	return text, nil
}
