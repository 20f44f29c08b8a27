package workspace

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/git"
)

// maxGuidanceBytes limits the size of a repository's AGENTS.md or CLAUDE.md.
const maxGuidanceBytes = 1 << 20

// guidance reads the repository's AGENTS.md, or else its CLAUDE.md, at a commit. Symlinks are followed only within that
// commit's tree.
func (m *mirror) guidance(ctx context.Context, commit string) (string, error) {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		answer, err := m.Input(ctx, commit+":"+name+"\n", "cat-file", "--batch-check", "--follow-symlinks")
		if err != nil {
			return "", fmt.Errorf("read the repository's %s: %w", name, err)
		}
		fields := strings.Fields(answer) // id, type and size, if it is there
		if len(fields) != 3 || !git.IsID(fields[0]) || fields[1] != "blob" {
			continue
		}
		if size, err := strconv.Atoi(fields[2]); err != nil || size > maxGuidanceBytes {
			return "", fmt.Errorf("the repository's %s is over the limit of 1 MiB; shorten it on the issue's branch or base", name)
		}
		text, err := m.Output(ctx, "cat-file", "blob", fields[0])
		if err != nil {
			return "", fmt.Errorf("read the repository's %s: %w", name, err)
		}
		return strings.ToValidUTF8(text, "\uFFFD"), nil
	}
	return "", nil
}
