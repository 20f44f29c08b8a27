package codex

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/provider"
)

func command(run *provider.Run, home codexHome) provider.Command {
	argv := slices.Clone(run.Agent.Command)
	if len(argv) == 0 {
		argv = []string{"codex"}
	}
	argv = append(argv, "app-server")
	// --strict-config makes Codex fail on a setting that it would otherwise ignore. It is not used with the user's own
	// home or a repository's settings, where it could reject a config.toml that works for them.
	if !home.isHostHome && (!run.LoadsRepository() || len(run.ReadSettings(homeName+"/config.toml")) == 0) {
		argv = append(argv, "--strict-config")
	}
	for _, setting := range settings(run, home) {
		argv = append(argv, "-c", setting)
	}
	env := []string{"CODEX_HOME=" + home.dir}
	if !home.isHostHome {
		// Codex gets the key through the protocol; a child can read its parent's environment.
		env = append(env, KeyVariable+"=", ownKeyVariable+"=")
	}
	return provider.Command{Argv: argv, Env: env, Read: installation(argv[0]), Write: home.writable}
}

// installation returns the folder that holds Codex's helper programs, which are not on the PATH, so that the sandbox
// can allow it.
func installation(program string) []string {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil || !filepath.IsAbs(path) {
		return nil // Launch reports the error
	}
	const npmScope = "/node_modules/@openai/"
	if prefix, _, found := strings.Cut(path, npmScope); found {
		return []string{filepath.Clean(prefix + npmScope)}
	}
	standalone := filepath.Dir(filepath.Dir(path))
	if _, err := os.Stat(filepath.Join(standalone, "codex-package.json")); err == nil {
		return []string{standalone}
	}
	return nil
}
