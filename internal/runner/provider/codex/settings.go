package codex

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/provider"
)

// settings returns Codex's configuration for a run, as KEY=VALUE with the value in TOML.
func settings(run *provider.Run, home codexHome) []string {
	all := []string{
		"check_for_update_on_startup=false",
		// Without an answer, Codex would record the workspace as trusted.
		"projects=" + trustLevel(run.Workspace, run.LoadsRepository()),
		"features.unbounded_connection_retries=false",
		// A shell profile would replace the run's PATH, and may have been written by an earlier run.
		"allow_login_shell=false",
		"features.shell_snapshot=false",
		`shell_environment_policy.inherit="all"`,
		// By default Codex hides variables with TOKEN in their name, which would include BELAY_RUN_TOKEN.
		"shell_environment_policy.ignore_default_excludes=true",
		"shell_environment_policy.exclude=" + tomlStrings(KeyVariable, ownKeyVariable, "CODEX_*_URL_OVERRIDE"),
		// A goal would start turns that Belay has not asked for.
		"features.goals=false",
	}
	if !run.LoadsRepository() {
		all = append(all, "project_doc_max_bytes=0")
	}
	if !run.HasWeb() {
		all = append(all, `web_search="disabled"`)
	}
	if !home.isHostHome {
		all = append(all, isolation(run)...)
	}
	if !run.Sandboxed {
		all = append(all,
			"sandbox_workspace_write.network_access=true",
			// The run has its own TMPDIR.
			"sandbox_workspace_write.exclude_slash_tmp=true",
			"sandbox_workspace_write.writable_roots="+tomlStrings(append([]string{run.Home}, run.Agent.SandboxWrite...)...))
	}
	return append(all, modelSettings(run, home)...)
}

// isolation returns the settings that turn off what comes from the user's account or from outside the repository.
func isolation(run *provider.Run) []string {
	all := []string{
		"analytics.enabled=false",
		"feedback.enabled=false",
		"features.apps=false",
		"features.plugins=false",
		"features.skill_mcp_dependency_install=false",
	}
	if !run.LoadsRepository() {
		all = append(all, "skills.bundled.enabled=false", "features.hooks=false")
	}
	return all
}

func modelSettings(run *provider.Run, home codexHome) []string {
	var all []string
	switch {
	case home.APIKey != "":
		// Keep the key in memory only, so that it is never written to disk and does not replace the user's login.
		all = append(all, `cli_auth_credentials_store="ephemeral"`)
	case !home.isHostHome:
		all = append(all, `cli_auth_credentials_store="file"`)
	}
	if run.Agent.Model != "" {
		all = append(all, "model="+tomlString(run.Agent.Model))
	}
	if run.Agent.Effort != "" {
		all = append(all, "model_reasoning_effort="+tomlString(string(run.Agent.Effort)))
	}
	// Codex does not read the URL variables itself.
	if baseURL := run.BaseURL(Program()); baseURL != "" {
		all = append(all,
			`model_provider="belay"`,
			`model_providers.belay={name="belay",wire_api="responses",requires_openai_auth=true,base_url=`+
				tomlString(cmp.Or(run.GatewayURL, baseURL))+"}")
	} else if run.GatewayURL != "" {
		// Keep Codex's built-in provider, which has features that it turns off for any other.
		all = append(all, "openai_base_url="+tomlString(run.GatewayURL))
	}
	return all
}

// trustLevel returns a TOML table that says whether Codex loads the workspace's .codex. A dotted key would not work, because Codex
// would split it at the dots in the path.
func trustLevel(workspace string, trusted bool) string {
	level := "untrusted"
	if trusted {
		level = "trusted"
	}
	paths := []string{workspace}
	if resolved, err := filepath.EvalSymlinks(workspace); err == nil {
		paths = slices.Compact(append(paths, resolved))
	}
	for i, path := range paths {
		paths[i] = tomlString(path) + "={trust_level=" + tomlString(level) + "}"
	}
	return "{" + strings.Join(paths, ",") + "}"
}
