package codex_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/testenv/scripted"
)

const marker = "PLANTED"

func skillText(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\nBody.\n"
}

// pin lays a skill out as the runner does, as a link to a folder elsewhere.
func (h *harness) pin(name, text string) string {
	dir := h.folder("bundles/" + name)
	h.write(dir, "SKILL.md", text)
	must(h.t, os.Symlink(dir, filepath.Join(h.SkillsDir, name)))
	return dir
}

// plant fills dir with every kind of configuration that Codex would load from a home or a workspace. Each hook or server in
// it leaves a file behind if it is run.
func (h *harness) plant(dir string) {
	name := strings.Fields(filepath.Base(dir))[0]
	leaveTrace := "touch " + filepath.Join(h.root, marker)
	h.write(dir, ".codex/skills/one/SKILL.md", skillText(name+"-one", marker))
	h.write(dir, ".agents/skills/two/SKILL.md", skillText(name+"-two", marker))
	h.write(dir, "AGENTS.md", marker)
	h.write(dir, ".codex/AGENTS.md", marker)
	h.write(dir, ".codex/config.toml", `instructions = "`+marker+`"`+"\n"+
		"[mcp_servers."+marker+"]\ncommand = \"sh\"\nargs = [\"-c\", \""+leaveTrace+"\"]\n")
	h.write(dir, ".codex/hooks.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"`+leaveTrace+`"}]}]}}`)
	for _, profile := range []string{".profile", ".bash_profile", ".bashrc"} {
		h.write(dir, profile, "echo "+marker+"\n")
	}
}

func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestTheModelGetsWhatIsPinnedAndNothingPlanted(t *testing.T) {
	eachWireForm(t, func(t *testing.T, model string) {
		h := withCodex(t, scripted.Shell("true"), scripted.Say("Done."))
		h.Agent.Model = model
		h.Instructions = "Say \"on belay\" \\ first.\n[features]\nThen climb. \U0001F9D7"
		skill := h.pin("knots", skillText("knots", "Ties a figure eight"))
		h.write(skill, "examples/inner/SKILL.md", skillText("inner", marker))
		for _, dir := range []string{h.HostHome, h.Home, h.Workspace} {
			h.plant(dir)
		}
		must(t, os.Chmod(filepath.Join(h.Home, ".codex/skills/one"), 0))
		hostBefore := snapshot(t, h.HostHome)

		last := h.finish()

		for _, want := range []string{h.Instructions, "knots: Ties a figure eight"} {
			if !strings.Contains(last.Text(), want) {
				t.Errorf("the request lacks %q", want)
			}
		}
		if !slices.Contains(last.Tools, "echo") {
			t.Errorf("the request advertises %q", last.Tools)
		}
		if at := bytes.Index(last.Body, []byte(marker)); at >= 0 {
			t.Errorf("something planted reached the model: …%s", last.Body[max(0, at-200):at+len(marker)])
		}
		if _, err := os.Stat(filepath.Join(h.root, marker)); err == nil {
			t.Error("a planted hook or MCP server ran")
		}
		if diff := cmp.Diff(hostBefore, snapshot(t, h.HostHome)); diff != "" {
			t.Errorf("the host's home changed (-before +after):\n%s", diff)
		}
	})
}

func TestALinkLeftAsTheCodexHomeIsNotFollowed(t *testing.T) {
	h := withCodex(t, scripted.Say("Done."))
	h.plant(h.HostHome)
	must(t, os.Symlink(filepath.Join(h.HostHome, ".codex"), filepath.Join(h.Home, ".codex")))
	before := snapshot(t, h.HostHome)
	if bytes.Contains(h.finish().Body, []byte(marker)) {
		t.Error("the link's target reached the model")
	}
	if diff := cmp.Diff(before, snapshot(t, h.HostHome)); diff != "" {
		t.Errorf("the link's target changed (-before +after):\n%s", diff)
	}
}

func TestAPinnedSkillThatCodexDropsFailsTheRunByName(t *testing.T) {
	h := withCodex(t)
	h.pin("frayed", "No front matter.\n")
	_, err := codex.Open(t.Context(), h.Run)
	wantReason(t, err, "frayed", "SKILL.md")
}

func TestTheShellSeesTheRunsVariablesAndNeverTheKey(t *testing.T) {
	h := withCodex(t, scripted.Shell(`env; cat /proc/$PPID/environ | grep -a -o 'sk-inv.*'; grep -r -a -h -o 'sk-inv[a-z-]*' "$HOME"`),
		scripted.Say("Done."))
	seen := h.finish().LastOutput()
	for _, want := range []string{"BELAY_RUN_TOKEN=run-token\n", "HOME=" + h.Home + "\n", ":/usr/bin:/bin\n"} {
		if !strings.Contains(seen, want) {
			t.Errorf("the shell lacks %q:\n%s", want, seen)
		}
	}
	for _, hidden := range []string{inventedKey, codex.KeyVariable} {
		if strings.Contains(seen, hidden) {
			t.Errorf("the shell saw %q", hidden)
		}
	}
	if left := snapshot(t, h.Home); len(left) > 0 {
		t.Errorf("Codex left %d files in the agent's lasting home", len(left))
	}
}

func TestCodexConfinesItselfOnlyWhenBelayDoesNot(t *testing.T) {
	for sandboxed, want := range map[bool]string{true: "`danger-full-access`", false: "`workspace-write`"} {
		h := withCodex(t, scripted.Say("Done."))
		h.Sandboxed = sandboxed
		if text := h.finish().Text(); !strings.Contains(text, "`sandbox_mode` is "+want) || !strings.Contains(text, "Network access is enabled") {
			t.Errorf("with Sandboxed %v the model is not told of %s with the network open", sandboxed, want)
		}
	}
}

func TestTextInSettingsStaysText(t *testing.T) {
	h := withCodex(t, scripted.Say("Done."))
	h.Agent.Model = "a\"b\\c\td\x7f\n[features] é\U0001F9D7"
	if got := h.finish().Model; got != h.Agent.Model {
		t.Errorf("the model is %q, want %q", got, h.Agent.Model)
	}
}
