// Package codex runs OpenAI's Codex through its app server, which speaks JSON lines on stdio.
//
// Belay's settings are passed on the command line, where they outrank the repository's, and the key, instructions,
// skills and tools through the protocol.
package codex

import (
	"context"
	"fmt"
	"regexp"

	"github.com/belay/belay/internal/runner/provider"
)

// systemSettingsDir holds Codex's system-wide settings.
const systemSettingsDir = "/etc/codex"

// Open starts Codex, and starts or resumes a thread with the run's instructions, skills and tools.
// It is a provider.Open.
func Open(ctx context.Context, run *provider.Run) (provider.Session, error) {
	return open(ctx, run, systemSettingsDir)
}

func open(ctx context.Context, run *provider.Run, systemDir string) (provider.Session, error) {
	home, err := prepareHome(run)
	if err != nil {
		return nil, err
	}
	run.ReportSystemSettings(Program(), systemDir)
	if home.isHostHome {
		run.ReportPreconfigured(Program(), home.dir)
	}
	s := newSession(run, home)
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) start(ctx context.Context) error {
	launch := command(s.run, s.home)
	if s.home.loginDir != "" {
		relay, err := startRefreshRelay(s.run, s.home.loginDir)
		if err != nil {
			return fmt.Errorf("prepare to refresh Codex's login: %w", err)
		}
		s.relay = relay
		launch.Env = append(launch.Env, relay.env...)
	}
	if err := s.conn.Start(ctx, launch); err != nil {
		return fmt.Errorf("start Codex (the npm package @openai/codex): %w", err)
	}
	if err := s.initialize(ctx); err != nil {
		return err
	}
	// Codex's built-in provider ignores a key in the environment.
	if s.home.APIKey != "" {
		if err := s.conn.Call(ctx, "account/login/start", loginParams{Type: "apiKey", APIKey: s.home.APIKey}, nil); err != nil {
			return err
		}
	}
	foreign, err := s.offerSkills(ctx)
	if err != nil {
		return err
	}
	return s.startThread(ctx, foreign)
}

// userAgentVersion extracts Codex's version from its user agent, which starts with CLIENT/VERSION.
var userAgentVersion = regexp.MustCompile(`^[^/]*/(\S+)`)

func (s *session) initialize(ctx context.Context) error {
	params := initializeParams{
		ClientInfo:   clientInfo{Name: "belay", Version: "1"},
		Capabilities: capabilities{ExperimentalAPI: true}, // for dynamic tools
	}
	var result initializeResult
	if err := s.conn.Call(ctx, "initialize", params, &result); err != nil {
		return err
	}
	if match := userAgentVersion.FindStringSubmatch(result.UserAgent); match != nil {
		s.version = match[1]
	}
	return s.conn.Notify(ctx, "initialized", nil)
}

func (s *session) startThread(ctx context.Context, disabled []skillSetting) error {
	instructions, outputLimit, err := s.threadSettings(ctx)
	if err != nil {
		return err
	}
	params := threadStartParams{
		Cwd:                   s.run.StartDir(),
		ApprovalPolicy:        "never",
		Sandbox:               "workspace-write",
		DeveloperInstructions: instructions,
		Config:                threadConfig{Skills: disabled, OutputLimit: outputLimit},
	}
	if s.run.Sandboxed {
		// Codex's own sandbox cannot start inside Belay's.
		params.Sandbox = "danger-full-access"
	}
	if s.run.LoadsRepository() {
		// With "never", a rule that says to ask would refuse.
		params.ApprovalPolicy, params.Config.TrustHooks = "on-request", true
	}
	method := "thread/start"
	if s.run.Resume.ID != "" {
		// The thread has its tools already.
		method = "thread/resume"
		params.ThreadID = s.run.Resume.ID
		params.ExcludeTurns = true
	} else {
		for _, tool := range s.run.Tools {
			params.DynamicTools = append(params.DynamicTools, dynamicTool{Type: "function", ToolDefinition: tool})
		}
	}
	var result threadStartResult
	if err := s.conn.Call(ctx, method, params, &result); err != nil {
		return err
	}
	s.mu.Lock()
	s.threadID, s.model = result.Thread.ID, result.Model
	s.mu.Unlock()
	s.run.SaveThread(provider.Thread{ID: result.Thread.ID, Spent: s.run.Resume.Spent})
	return nil
}
