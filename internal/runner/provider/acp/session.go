package acp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
)

// session is one thread in one agent process.
type session struct {
	run  *provider.Run
	name string
	// gemini is nil for any other agent.
	gemini   *gemini
	conn     *stdio.RPC
	version  string
	threadID sdk.SessionId
	// briefing is prepended to the next prompt. It is empty once the agent has received it.
	briefing string
	meter    meter
	events   events
	// updates counts the agent's session updates.
	updates atomic.Int64
	closing sync.Once
}

func newSession(run *provider.Run) *session {
	s := &session{run: run, meter: meter{run: run}, events: events{run: run}}
	if IsGemini(run.Agent.Command) {
		s.name, s.gemini = Program().Title, &gemini{run: run}
	} else {
		s.name = filepath.Base(run.Agent.Command[0])
	}
	s.conn = stdio.NewRPC(run, stdio.Peer{
		Name: s.name, Version: "2.0", Handle: s.handle,
		Optional: func(method string) bool { return method == sdk.ClientMethodSessionUpdate },
	})
	return s
}

// Version implements provider.Session.
func (s *session) Version() string { return s.version }

// Turn implements provider.Session.
func (s *session) Turn(ctx context.Context, prompt string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if s.briefing != "" {
		prompt, s.briefing = s.briefing+"\n\n"+prompt, ""
	}
	// A prompt that starts with / or $ would be run as one of the agent's own commands.
	if start := strings.TrimSpace(prompt); strings.HasPrefix(start, "/") || strings.HasPrefix(start, "$") {
		prompt = "Message:\n" + prompt
	}
	windDown, cancel := stdio.WindDown(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		// If this fails, the process is stopped below.
		_ = s.conn.Notify(windDown, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: s.threadID})
	})()

	images, err := s.run.TakeImages()
	if err != nil {
		return err
	}
	blocks := []sdk.ContentBlock{sdk.TextBlock(prompt)}
	for _, image := range images {
		blocks = append(blocks, sdk.ImageBlock(image.Base64(), image.MediaType))
	}
	s.events.begin(ctx)
	var response sdk.PromptResponse
	err = s.conn.Call(windDown, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: s.threadID, Prompt: blocks}, &response)
	s.events.end()
	s.meter.turnEnded(response)
	switch {
	case ctx.Err() != nil:
		if err != nil {
			// The turn did not end cleanly, so stop the process rather than let it work unsupervised.
			s.conn.Stop()
		}
		return context.Cause(ctx)
	case err != nil:
		return s.explain(err)
	case response.StopReason == sdk.StopReasonEndTurn:
		// Gemini reports a normal end of turn even when it has given up on getting a usable reply from the model.
		if s.gemini != nil && !s.events.acted.Load() && s.gemini.repository.gatingHooks {
			return errors.New("the model gave no answer: a hook in .gemini/settings.json failed or refused the prompt, or the reply was blocked")
		} else if s.gemini != nil && !s.events.acted.Load() {
			return errors.New("the model gave no answer: its reply was blocked, empty or malformed; reword the task, or choose another model")
		}
		return nil
	case response.StopReason == sdk.StopReasonMaxTokens:
		return provider.ErrTooLong
	default:
		return fmt.Errorf("%s stopped its turn early (%s); see the run's last events, and reword or split the task",
			s.name, proc.OneLine(string(response.StopReason)))
	}
}

// explain converts the error response to a prompt into the run's reason. Gemini uses the vendor's HTTP status as the
// error code.
func (s *session) explain(err error) error {
	refusal, refused := errors.AsType[*stdio.Error](err)
	if !refused {
		return err
	}
	message := refusal.Error()
	switch {
	case provider.LacksCredit(refusal.Code, message):
		return provider.NoCredit(message)
	case provider.IsOverload(refusal.Code, message):
		return provider.Overloaded(message)
	// The protocol has no error code for a quota. Match full phrases, because "quota" alone also appears in errors
	// about disks and billing projects.
	case refusal.Code == http.StatusTooManyRequests, provider.Mentions(message,
		"resource_exhausted", "exceeded your current quota", "exhausted your daily quota",
		"rate limit exceeded", "rate limit reached", "rate_limit_exceeded", "rate_limit_error",
		"usage limit reached", "usage limit has been reached", "hit your usage limit", "usage_limit_reached", "usage_limit_exceeded",
	):
		return provider.OutOfQuota(message, time.Time{})
	case s.gemini != nil && (refusal.Code == http.StatusUnauthorized || provider.Mentions(message, "api key not valid")):
		return s.gemini.signIn.Refused(Program(), refusal.Code)
	default:
		return fmt.Errorf("the model's turn failed: %w", refusal)
	}
}

// Close implements provider.Session.
func (s *session) Close() {
	s.closing.Do(func() {
		s.conn.Close()
		s.meter.poll()
		if s.gemini != nil && !s.run.Preconfigured() {
			_ = s.run.RemoveFolder(geminiHome) // if this fails, the next run tries again and reports it
		}
	})
}
