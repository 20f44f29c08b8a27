package codex

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/proc"
)

// instructionFiles are those that Codex loads from a repository's top folder.
var instructionFiles = []string{"AGENTS.md", "AGENTS.override.md"}

// outputTokens is how much of a tool's output Codex gives the models that it knows. For any other it would cut Belay's results short.
const outputTokens = 10_000

// threadSettings returns the run's instructions and its limit on tools' output. Both would replace those of a config.toml, so
// they build on them.
func (s *session) threadSettings(ctx context.Context) (instructions string, outputLimit int, err error) {
	var read configReadResult
	if s.run.LoadsRepository() {
		if err := s.conn.Call(ctx, "config/read", configReadParams{Cwd: s.run.StartDir()}, &read); err != nil {
			return "", 0, err
		}
	}
	own := s.run.InstructionsFor(s.run.LoadsRepository(), instructionFiles...)
	return strings.TrimSpace(read.Config.DeveloperInstructions + "\n\n" + own), max(read.Config.OutputLimit, outputTokens), nil
}

// warned reports a warning about one of the workspace's files. Codex repeats each for every thread.
func (s *session) warned(warning warningParams) {
	text := strings.TrimSpace(warning.Message + warning.Summary + " " + warning.Details)
	if inside := resolve(s.run.Workspace) + "/"; strings.Contains(text, inside) && s.run.LoadsRepository() {
		s.reportOnce(proc.OneLine(strings.ReplaceAll(text, inside, "")))
	}
}

func (s *session) serverChanged(server serverStatusParams) {
	if server.Status == "failed" {
		s.reportOnce("the MCP server " + server.Name + " is not available, so the run goes on without it: " + proc.OneLine(server.Error))
	}
}

func (s *session) hookCompleted(params hookParams) {
	if hook := params.Run; hook.Status == "failed" {
		var texts []string
		for _, entry := range hook.Entries {
			texts = append(texts, entry.Text)
		}
		s.reportOnce("the hook " + hook.Event + " in " + s.run.InWorkspace(hook.Source) + " failed: " + proc.OneLine(strings.Join(texts, "; ")))
	}
}

func (s *session) reportOnce(problem string) {
	const maxProblems = 100
	if !s.problems[problem] && len(s.problems) < maxProblems {
		s.problems[problem] = true
		s.run.Error(problem)
	}
}
