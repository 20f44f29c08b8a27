package provider

import "fmt"

// startupFiles are what Gemini CLI, sh, bash and zsh load from a home unasked.
func startupFiles() []string {
	names := []string{".env", ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout"}
	for _, name := range []string{".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout"} {
		names = append(names, name, name+".zwc") // zsh prefers the compiled form
	}
	return names
}

// RemoveStartupFiles keeps an earlier run from setting this one's prompt, variables or commands.
// It leaves the host's own home alone.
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
