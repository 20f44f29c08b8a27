package provider

import (
	"os"
	"path/filepath"
)

// Program holds the facts about a vendor's agent program.
type Program struct {
	// Provider is the name in an agent's settings.
	Provider string
	// Title is the program's name in a sentence, and Command its name on PATH.
	Title, Command string
	// KeyVariable names the API key in an agent's env.
	KeyVariable string
	// Install is the shell command that installs the version that Belay is tested with.
	Install string

	// LoginArgs follow Command to sign in, and LoginAdvice is what a person should know first.
	LoginArgs   []string
	LoginAdvice string
	// LoginEnv makes the program keep its login in dir.
	LoginEnv func(dir string) []string
	// Logins lists the files that show a login, in order of preference. hostHome may be empty.
	Logins func(dir, hostHome string) []string
}

// LoginDir is the lasting home of a provider's login.
func LoginDir(belayHome, provider string) string {
	return filepath.Join(belayHome, "logins", provider)
}

// FindLogin is the file of the login that an agent would use, or empty if there is none.
func (p Program) FindLogin(loginDir, hostHome string) string {
	for _, path := range p.Logins(loginDir, hostHome) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}
