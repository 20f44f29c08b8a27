package acp

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/runner/provider"
)

// briefing returns the instructions followed by a list of the run's skills. The protocol has no support for skills, and
// Gemini's own skill loading would let a repository override a pinned skill.
func briefing(run *provider.Run, instructions string) (string, error) {
	names, err := run.Skills()
	if err != nil || len(names) == 0 {
		return instructions, err
	}
	var text strings.Builder
	text.WriteString(instructions +
		"\n\n# Skills\n\nWhen a task fits one of these skills, first read its file in the shell, and follow it.\n")
	for _, name := range names {
		description, err := describe(filepath.Join(run.SkillsDir, name, "SKILL.md"))
		if err != nil {
			return "", fmt.Errorf("the skill %s does not load (%w): fix its SKILL.md and import it again", name, err)
		}
		// Use the variable, because the folder's path differs from run to run.
		fmt.Fprintf(&text, "\n- %s: %s (file: \"$BELAY_SKILLS_DIR/%[1]s/SKILL.md\")", name, description)
	}
	return text.String(), nil
}

func describe(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var skill struct{ Description string }
	frontMatter, _, _ := bytes.Cut(text, []byte("\n---"))
	err = yaml.Unmarshal(frontMatter, &skill)
	return strings.Join(strings.Fields(skill.Description), " "), err
}

func toolsByShell(run *provider.Run) string {
	var text strings.Builder
	text.WriteString("\n\n# Belay's tools\n\nCall one in the shell, as `belay tool NAME 'ARGUMENTS AS JSON'`.\n")
	for _, tool := range run.Tools {
		fmt.Fprintf(&text, "\n- %s: %s Its arguments: %s", tool.Name, tool.Description, tool.InputSchema)
	}
	return text.String()
}
