package runner

import (
	"os"

	"github.com/belay/belay/internal/enum"
)

// repositoryConfigDigest returns the digest of the repository's files for agents, or "" if the agent keeps them out.
func (r *run) repositoryConfigDigest() (string, error) {
	if r.start.Agent.NoRepositoryConfig {
		return "", nil
	}
	digest, err := r.workspace.AgentConfigDigest(r.ctx)
	if digest != "" && !r.sandbox.Enforced().Files && r.start.Agent.Provider != enum.ProviderCommand {
		r.status("of the repository's files for agents, only its top instructions and deny rules are loaded: " +
			"Belay has no sandbox on this machine, so their hooks and servers would not be confined")
	}
	return digest, err
}

// startFolder returns the issue's folder, or "" if the workspace has no such folder.
func (r *run) startFolder() string {
	folder := r.start.Issue.Folder
	root, err := os.OpenRoot(r.workspace.Dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	if info, err := root.Stat(folder); err != nil || !info.IsDir() {
		return ""
	}
	return folder
}
