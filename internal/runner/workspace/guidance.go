package workspace

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// maxGuidanceBytes is the limit of an instruction file.
const maxGuidanceBytes = 1 << 20

// guidance reads the repository's own instructions at a commit. A link is followed inside that commit only.
func (m *mirror) guidance(ctx context.Context, commit string) (string, error) {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		lookUp := m.command(ctx, "cat-file", "--batch-check", "--follow-symlinks")
		lookUp.Stdin = strings.NewReader(commit + ":" + name + "\n")
		answer, err := outputOf(lookUp)
		if err != nil {
			return "", fmt.Errorf("read the repository's %s: %w", name, err)
		}
		fields := strings.Fields(answer) // id, type and size, if it is there
		if len(fields) != 3 || !isCommitID(fields[0]) || fields[1] != "blob" {
			continue
		}
		if size, err := strconv.Atoi(fields[2]); err != nil || size > maxGuidanceBytes {
			return "", fmt.Errorf("the repository's %s is over the limit of 1 MiB; shorten it on the issue's branch or base", name)
		}
		text, err := m.git(ctx, "cat-file", "blob", fields[0])
		if err != nil {
			return "", fmt.Errorf("read the repository's %s: %w", name, err)
		}
		return strings.ToValidUTF8(text, "\uFFFD"), nil
	}
	return "", nil
}
