package codex_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/wire"
)

func TestWhatCannotBeKeptOutIsNamedOnTheRun(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(h *harness)
		want    string
	}{
		"nothing":         {func(*harness) {}, ""},
		"an empty folder": {func(h *harness) { h.folder("etc") }, ""},
		"an administrator's settings": {func(h *harness) {
			h.write(h.root, "etc/config.toml", "")
			h.write(h.root, "etc/requirements.toml", "")
		}, "etc (config.toml, requirements.toml)"},
		"a preconfigured home": {func(h *harness) {
			h.Agent.HomeMode = "preconfigured"
			h.folder("host/.codex")
		}, "host/.codex"},
	} {
		t.Run(name, func(t *testing.T) {
			h := withCodex(t)
			test.arrange(h)
			session, err := codex.OpenWithSystemDir(t.Context(), h.Run, filepath.Join(h.root, "etc"))
			must(t, err)
			session.Close()
			var told string
			for _, event := range h.eventsOf(wire.EventStatus) {
				told += string(event.Text)
			}
			if (told == "") != (test.want == "") || told != "" && !strings.HasSuffix(told, filepath.Join(h.root, test.want)) {
				t.Errorf("the run was told %q, want it to name %q", told, test.want)
			}
		})
	}
}
