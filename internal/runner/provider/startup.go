package provider

import "fmt"

// startupFiles lists the files that Gemini CLI, sh, bash and zsh load automatically from a home folder.
func startupFiles() []string {
	names := []string{".env", ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout"}
	for _, name := range []string{".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout"} {
		names = append(names, name, name+".zwc") // zsh prefers the compiled form
	}
	return names
}

// RemoveStartupFiles deletes the startup files from the agent's home, so that an earlier run cannot use them to set
// this run's prompt, variables or commands. It does nothing if the agent uses the host's own home.
func (r *Run) RemoveStartupFiles() error {
	if r.Preconfigured() {
		return nil
	}
	for _, name := range startupFiles() {
		if err := r.RemoveFolder(name); err != nil {
			return fmt.Errorf("remove the %s that an earlier run left in %s: %w", name, r.Home, err)
		}
	}
	return nil
}
