package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/route"
)

// startReport is the line of JSON that a background server prints for the command that started it. It has the server's URL
// or a startup error.
type startReport struct {
	URL   string       `json:"url,omitempty"`
	Error *fault.Error `json:"error,omitempty"`
}

// ensureServer returns the URL of the local server for BELAY_HOME. If none is running, it starts one in the background.
func (s *session) ensureServer(ctx context.Context) (string, error) {
	if running, err := s.home.Running(); err != nil || running != nil {
		return urlOf(running), err
	}
	defer s.app.showProgress("Starting the server").end()
	release, err := s.lockSetup()
	if err != nil {
		return "", err
	}
	defer release()
	for {
		if running, err := s.home.Running(); err != nil || running != nil {
			return urlOf(running), err
		}
		lock, err := s.home.LockServer()
		if err == nil {
			lock.Release()
			return s.startServer()
		}
		if !errors.Is(err, home.ErrLocked) {
			return "", err
		}
		// A server is starting or stopping, and will soon either listen or be gone.
		if err := pause(ctx, 25*time.Millisecond); err != nil {
			return "", err
		}
	}
}

func urlOf(server *home.Server) string {
	if server == nil {
		return ""
	}
	return server.URL
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) startServer() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	log, err := os.OpenFile(s.home.Path(home.LogFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	defer func() { _ = log.Close() }()
	server := exec.Command(self, "serve", "--background", "--auth", "token", "--addr", "127.0.0.1:0")
	server.Dir, server.Env, server.Stderr = string(s.home), append(os.Environ(), "BELAY_HOME="+string(s.home)), log
	// Start the server in a new Unix session, so that it outlives the terminal and does not receive the terminal's Ctrl-C.
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return "", fmt.Errorf("cannot start a server: %w", err)
	}
	var report startReport
	if err := json.NewDecoder(output).Decode(&report); err != nil || report.Error != nil {
		if exit := server.Wait(); report.Error == nil {
			return "", fmt.Errorf("the server did not start (%w); see %s", exit, log.Name())
		}
		return "", report.Error
	}
	s.startedPID = server.Process.Pid
	go func() { _ = server.Wait() }() // reap the server if it exits before this command
	return report.URL, nil
}

// connectWithTools is like connect, for a command that starts runs. Runs should find their programs on this shell's PATH, so
// it restarts a background server that was started with a different PATH, unless that server is in use.
func (a *app) connectWithTools(ctx context.Context) (*session, error) {
	s, err := a.connect(ctx)
	if err != nil || s.home == "" || os.Getenv("BELAY_URL") != "" {
		return s, err
	}
	running, err := s.home.Running()
	if running != nil && running.NoRuns && !s.anyRunnerOnline(ctx) {
		s.close()
		return nil, fmt.Errorf("the server at %s starts no runs; "+
			"connect a runner, or restart it without --no-runner, and with --auth token or --unsafe-local-runs", running.URL)
	}
	if err != nil || running == nil || !running.Background || running.Path == os.Getenv("PATH") {
		return s, nil //nolint:nilerr // the session is usable even if the server's announcement cannot be read
	}
	if !s.stopIfUnused(ctx, running.PID) {
		a.err.styled(yellow, "The server is in use and keeps the PATH that it started with; `belay stop` lets the next task have yours.")
	}
	return a.connect(ctx)
}

// stopIfStarted stops the server if this command started it and nothing else needs it.
func (s *session) stopIfStarted(ctx context.Context) {
	if s.startedPID != 0 {
		s.stopIfUnused(ctx, s.startedPID)
	}
}

// stopIfUnused closes the session, and stops the server with this pid unless a command or a run needs it.
func (s *session) stopIfUnused(ctx context.Context, pid int) (stopped bool) {
	s.close()
	alone, err := s.home.ExcludeClients()
	if err != nil {
		return false
	}
	defer alone.Release()
	running, err := s.home.Running()
	return err == nil && running != nil && running.PID == pid && s.noLiveRuns(context.WithoutCancel(ctx)) && stopServer(s.home, pid) == nil
}

func (s *session) noLiveRuns(ctx context.Context) bool {
	companies, err := client.List(ctx, s.Client, route.ListCompanies.At(), client.All)
	for _, company := range companies {
		for _, status := range []enum.RunStatus{enum.RunQueued, enum.RunRunning} {
			query := route.RunQuery{Filter: run.Filter{Status: status}}
			live, err := client.List(ctx, s.Client, route.ListRuns.Where(query).At(company.ID), 1)
			if err != nil || len(live) > 0 {
				return false
			}
		}
	}
	return err == nil
}

// stopServer stops a server, and waits until it has ended its runs and released the home's lock.
func stopServer(h home.Home, pid int) error {
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("cannot stop the server (pid %d): %w", pid, err)
	}
	return h.AwaitNoServer()
}
