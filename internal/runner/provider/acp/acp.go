// Package acp runs an agent that speaks the Agent Client Protocol on stdio: Gemini CLI, which
// it also sets up and isolates, or any other.
//
// The package uses the SDK's message types but not its connection, which closes on a line of 10 MiB, and when updates
// arrive faster than the server stores them.
package acp

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
)

const (
	serverName = "belay"
	// codeAuthRequired is the protocol's error code for an agent that is not signed in.
	codeAuthRequired = -32000
)

// Open starts the agent and a session with the run's tools. It is a provider.Open.
func Open(ctx context.Context, run *provider.Run) (provider.Session, error) {
	s := newSession(run)
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) start(ctx context.Context) (err error) {
	instructions := s.run.InstructionsFor(false)
	if s.gemini != nil {
		s.gemini.repository = readRepository(s.run)
		instructions = s.gemini.instructions()
	}
	if s.briefing, err = briefing(s.run, instructions); err != nil {
		return err
	}
	command := provider.Command{Argv: s.run.Agent.Command}
	if s.gemini != nil {
		if command, err = s.gemini.prepare(s.briefing); err != nil {
			return err
		}
		if !s.run.Preconfigured() {
			s.briefing = ""
		}
	} else {
		s.run.Status("not pinned: whatever %s itself loads from its home and the workspace", s.name)
		if !s.run.Sandboxed {
			s.run.Status("not confined: Belay has no sandbox on this machine, and knows none of %s's own", s.name)
		}
	}
	if err := s.conn.Start(ctx, command); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}

	var agent sdk.InitializeResponse
	hello := sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "belay", Version: "1"}}
	if err := s.conn.Call(ctx, sdk.AgentMethodInitialize, hello, &agent); err != nil {
		return err
	}
	if agent.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fmt.Errorf("%s speaks version %d of ACP, and Belay version %d; use another release of it",
			s.name, agent.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	if agent.AgentInfo != nil {
		s.version = agent.AgentInfo.Version
		s.meter.runningTotal = provider.Mentions(agent.AgentInfo.Name, "copilot")
	}
	if !agent.AgentCapabilities.PromptCapabilities.Image && len(s.run.Images) > 0 {
		s.run.Status("%s takes no pictures, so it has them only as files", s.name)
		s.run.Images = nil
	}
	s.events.bridged = s.gemini != nil && s.gemini.bridge != ""
	if err := s.gemini.authenticate(ctx, s.conn); err != nil {
		return err
	}
	err = s.startThread(ctx, agent.AgentCapabilities)
	if refusal, refused := errors.AsType[*stdio.Error](err); refused && refusal.Code == codeAuthRequired {
		return fmt.Errorf("%s is not signed in (%w); give the agent its key in env, or a login", s.name, refusal)
	}
	return err
}

func (s *session) startThread(ctx context.Context, can sdk.AgentCapabilities) error {
	servers := []sdk.McpServer{}
	if can.McpCapabilities.Http {
		headers := []sdk.HttpHeader{{Name: "Authorization", Value: "Bearer " + s.run.Token}}
		servers = append(servers, sdk.McpServer{Http: &sdk.McpServerHttpInline{
			Type: "http", Name: serverName, Url: s.run.ToolsURL + "/mcp", Headers: headers,
		}})
	} else {
		s.run.Status("%s takes no MCP server over HTTP, so it is told to call its tools with `belay tool`", s.name)
		s.briefing += toolsByShell(s.run)
	}

	thread := sdk.NewSessionResponse{SessionId: sdk.SessionId(s.run.Resume.ID)}
	var err error
	if thread.SessionId != "" && can.LoadSession {
		var loaded sdk.LoadSessionResponse
		err = s.conn.Call(ctx, sdk.AgentMethodSessionLoad, sdk.LoadSessionRequest{
			SessionId: thread.SessionId, Cwd: s.run.StartDir(), McpServers: servers,
		}, &loaded)
		s.briefing = ""
		thread.ConfigOptions = loaded.ConfigOptions
		s.meter.resume(s.run.Resume.Spent)
		if err == nil && s.gemini != nil {
			err = s.awaitReplay(ctx)
		}
	} else {
		err = s.conn.Call(ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: s.run.StartDir(), McpServers: servers}, &thread)
	}
	if err != nil {
		return err
	}
	s.threadID = thread.SessionId
	if err := s.configure(ctx, thread.ConfigOptions); err != nil {
		return err
	}
	s.meter.begin(string(s.threadID), s.gemini.transcript())
	return nil
}

// configure selects the model and the effort through the protocol's config options. It is for agents other than Gemini,
// whose command-line flags Belay does not know.
func (s *session) configure(ctx context.Context, options []sdk.SessionConfigOption) error {
	if s.gemini != nil {
		return nil
	}
	if err := s.choose(ctx, options, sdk.SessionConfigOptionCategoryModel, "model", s.run.Agent.Model); err != nil {
		return err
	}
	return s.choose(ctx, options, sdk.SessionConfigOptionCategoryThoughtLevel, "effort", string(s.run.Agent.Effort))
}

func (s *session) choose(
	ctx context.Context, options []sdk.SessionConfigOption, category sdk.SessionConfigOptionCategory, setting, value string,
) error {
	if value == "" {
		return nil
	}
	for _, option := range options {
		if choice := option.Select; choice != nil && choice.Category != nil && *choice.Category == category {
			return s.conn.Call(ctx, sdk.AgentMethodSessionSetConfigOption, sdk.SetSessionConfigOptionValueId{
				SessionId: s.threadID, ConfigId: choice.Id, Value: sdk.SessionConfigValueId(value),
			}, nil)
		}
	}
	s.run.Status("%s offers no choice of %s, so it uses its own; name the %[2]s in the agent's command", s.name, setting)
	return nil
}
