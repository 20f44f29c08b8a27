// Package claude runs Anthropic's Claude Code, which speaks stream-json on stdio and calls
// Belay's tools over the run's MCP endpoint.
package claude

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/runner/provider"
)

const homeName = ".claude"

// Open starts Claude Code with the run's instructions, skills and tools. It is a provider.Open.
func Open(ctx context.Context, run *provider.Run) (provider.Session, error) {
	signIn, err := run.SignIn(Program())
	if err != nil {
		return nil, err
	}
	s := newSession(run, signIn, cmp.Or(run.Resume.ID, uuid.NewString()))
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) start(ctx context.Context) (err error) {
	if s.skills, err = s.run.Skills(); err != nil {
		return err
	}
	if s.run.Preconfigured() {
		s.run.ReportPreconfigured(Program(), filepath.Join(s.run.HostHome, homeName))
	} else if err := s.run.MakeFolder(provider.Folder{Name: homeName, Links: map[string]string{"projects": s.run.Transcripts}}); err != nil {
		return err
	}
	s.run.ReportSystemSettings(Program(), systemSettingsDir())
	s.repository = readRepository(s.run)
	command, err := s.command()
	if err == nil {
		err = s.conn.Start(ctx, command)
	}
	if err != nil {
		return fmt.Errorf("start Claude Code (the npm package @anthropic-ai/claude-code): %w", err)
	}
	s.started = true
	return nil
}

func systemSettingsDir() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/ClaudeCode"
	}
	return "/etc/claude-code"
}
