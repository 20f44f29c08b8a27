package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/mask"
)

// minSecretLength keeps a placeholder key such as "test" from holding back every branch.
const minSecretLength = 6

// holdsSecret searches all that a push would send: messages, file names and every version of every file.
func (w *Workspace) holdsSecret(ctx context.Context) (bool, error) {
	secrets := slices.DeleteFunc(slices.Clone(w.spec.Secrets), func(s string) bool { return len(s) < minSecretLength })
	b := w.branch
	if len(secrets) == 0 || b.kept == b.base || b.kept == b.published {
		return false, nil
	}
	args := []string{"rev-list", "--objects", "--no-object-names", "--ignore-missing", b.kept, "--not", "--remotes", b.base}
	if b.published != "" {
		args = append(args, b.published)
	}
	objects, err := w.mirror.git(ctx, args...)
	if err != nil {
		return false, fmt.Errorf("search the branch for secrets: %w", err)
	}
	contents := w.mirror.command(ctx, "cat-file", "--batch")
	search := searcher{mask.New(secrets...).Stream()}
	contents.Stdin, contents.Stdout = strings.NewReader(objects), search
	if err := contents.Run(); err != nil {
		return false, fmt.Errorf("search the branch for secrets: %w", err)
	}
	search.Flush()
	return search.Found(), nil
}

type searcher struct{ *mask.Stream }

func (s searcher) Write(p []byte) (int, error) {
	s.Next(p)
	return len(p), nil
}
