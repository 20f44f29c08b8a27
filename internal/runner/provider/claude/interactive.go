package claude

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/provider"
)

// unattendedFlags are those of a run's flags that are for a program at the other end. Without them, Claude Code asks the
// person for whatever its settings do not allow.
var unattendedFlags = []string{
	"--print", "--input-format", "--output-format", "--verbose", "--include-partial-messages", "--replay-user-messages",
	"--include-hook-events", "--permission-mode", "--permission-prompt-tool",
}

// Interactive resumes the thread in Claude Code's own interface. It is a provider.Interactive.
func Interactive(run *provider.Run) (command provider.Command, cleanUp func(), err error) {
	cleanUp = func() {}
	signIn, err := run.SignIn(Program())
	if err != nil {
		return command, cleanUp, err
	}
	s := newSession(run, signIn, run.Resume.ID)
	if s.skills, err = run.Skills(); err != nil {
		return command, cleanUp, err
	}
	if run.Preconfigured() {
		run.ReportPreconfigured(Program(), filepath.Join(run.HostHome, homeName))
	} else {
		// The folder keeps what the person typed and pasted, which is not masked. The next run makes it anew in any case.
		cleanUp = func() { _ = run.RemoveFolder(homeName) }
		err := run.MakeFolder(provider.Folder{
			Name: homeName, Files: map[string]string{".claude.json": pastOnboarding(run.StartDir(), signIn.APIKey)},
			Links: map[string]string{"projects": run.Transcripts},
		})
		if err != nil {
			return command, cleanUp, err
		}
	}
	s.repository = readRepository(run)
	if command, err = s.command(); err != nil {
		return command, cleanUp, fmt.Errorf("start Claude Code (the npm package @anthropic-ai/claude-code): %w", err)
	}
	command.Argv = slices.DeleteFunc(command.Argv, func(argument string) bool {
		flag, _, _ := strings.Cut(argument, "=")
		return slices.Contains(unattendedFlags, flag)
	})
	return command, cleanUp, nil
}

// pastOnboarding returns the state of a Claude Code that has no first-time questions left to ask.
func pastOnboarding(workspace, key string) string {
	type project struct {
		Trusted bool `json:"hasTrustDialogAccepted"`
	}
	const keySuffix = 20 // by which Claude Code remembers a key
	return encode(struct {
		Onboarded bool                `json:"hasCompletedOnboarding"`
		Projects  map[string]project  `json:"projects"`
		Keys      map[string][]string `json:"customApiKeyResponses"`
	}{true, map[string]project{workspace: {true}}, map[string][]string{"approved": {key[max(0, len(key)-keySuffix):]}}})
}
