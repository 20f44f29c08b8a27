package server_test

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func wantNoStart(t *testing.T, config server.Config, code fault.Code, phrases ...string) {
	t.Helper()
	_, err := server.Open(t.Context(), config)
	if !fault.Is(err, code) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line with the code %s", err, code)
	}
	wantPhrases(t, err.Error(), phrases...)
}

func TestASecondServerOnOneHomeNamesTheFirstAndLeavesItAlone(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		wantNoStart(t, s.Config, fault.Conflict, s.URL, "pid "+strconv.Itoa(os.Getpid()), "BELAY_HOME")
		if running, err := s.Config.Home.Running(); err != nil || running == nil || running.URL != s.URL {
			t.Errorf("the home names the server %+v (%v), want %s", running, err, s.URL)
		}
		s.Company("Acme")

		s.Stop()
		if running, err := s.Config.Home.Running(); err != nil || running != nil {
			t.Errorf("after the stop the home names the server %+v (%v)", running, err)
		}
		s.Restart()
		s.Get("/api/companies").OK().Pluck("name").Are("Acme")
	})
}

func TestAFailedStartSaysWhatToDoAndFreesTheHome(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		config := s.Config
		config.Home, config.Addr = home.Home(testenv.TempDir(t)), strings.TrimPrefix(s.URL, "http://")
		wantNoStart(t, config, fault.Conflict, config.Addr+" is in use", "--addr")
		config.Addr = "7410"
		wantNoStart(t, config, fault.Usage, "HOST:PORT")
		config.Addr, config.MasterKey = s.Config.Addr, "short"
		wantNoStart(t, config, fault.Usage, "master key is shorter")

		key, err := s.Config.Home.Read(home.MasterKeyFile)
		if err != nil {
			t.Fatal(err)
		}
		blobs := config.Home.Path(home.BlobsDir)
		if err := errors.Join(os.RemoveAll(blobs), os.Symlink(s.Config.Home.Path(home.BlobsDir), blobs)); err != nil {
			t.Fatal(err)
		}
		s.Restart(func(c *server.Config) { c.Home, c.MasterKey = config.Home, key })
		s.Get("/api/companies").OK()
	})
}

func TestABadSettingIsNamed(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{
		"BELAY_MAX_RUNS": "0", "BELAY_RUN_MAX_RECEIPTS": "many", "BELAY_LEASE_SECONDS": "99999999999", "BELAY_API_TOOLS_ENABLED": "perhaps",
	} {
		_, err := server.ConfigFrom(func(asked string) string { return map[string]string{name: value}[asked] })
		if !fault.Is(err, fault.Usage) || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
}
