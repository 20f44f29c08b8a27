package cli

import (
	"context"
	"embed"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
)

//go:embed sample
var sample embed.FS

var demoCompany = org.CompanyDraft{Name: "Belay demo", IssuePrefix: org.DemoPrefix}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See the whole path with a scripted agent; needs no key",
		Long: "Make a sample repository with a failing test, and give it to a scripted agent: " +
			"a shell script that stands in for a model. All else is real.",
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := makeSample(cmd.Context())
			if err != nil {
				return err
			}
			a.err.styled(yellow, "This is a demo. The agent is a shell script, not a model; the rest is what a real task gets.")
			a.err.line("Sample repository: %s\n", dir)
			a.sample = dir
			return a.do(cmd.Context(), task{
				text: "make the failing test pass", dir: dir, commands: issue.Commands{Check: new("sh test.sh")},
				agent: agentRequest{
					name: "demo-script", provider: enum.ProviderCommand, argv: []string{"sh", "scripted-agent.sh"},
					skills: []string{filepath.Join(dir, "skills", "demo-testing")},
				},
			})
		},
	}
}

func makeSample(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "belay-demo-")
	if err != nil {
		return "", err
	}
	files, err := fs.Sub(sample, "sample")
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	// The user's git settings, such as signing and hooks, must not apply to the sample repository.
	for _, args := range [][]string{
		{"init", "--quiet", "--initial-branch=main"},
		{"add", "--force", "."},
		{
			"-c", "user.name=Belay demo", "-c", "user.email=demo@belay.invalid", "-c", "commit.gpgsign=false", "-c", "core.hooksPath=" + os.DevNull,
			"commit", "--quiet", "--message", "Add a greeting with a failing test",
		},
	} {
		if err == nil {
			err = userRepo(dir).Run(ctx, args...)
		}
	}
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return dir, err
}
