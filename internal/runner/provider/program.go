package provider

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/enum"
)

// Program holds the facts about a vendor's agent program.
type Program struct {
	// Provider is the name in an agent's settings.
	Provider enum.Provider
	// Title is the program's name in a sentence, and Command its name on PATH.
	Title, Command string
	// KeyVariable names the API key in an agent's env.
	KeyVariable string
	// URLVariables name the endpoint that the key beside them is for, in order of preference.
	URLVariables []string
	// VendorURL is the endpoint that the program uses by default.
	VendorURL string
	// Install is the shell command that installs the version that Belay is tested with.
	Install string

	// LoginArgs follow Command to sign in, and LoginAdvice is what a person should know first.
	LoginArgs   []string
	LoginAdvice string
	// LoginEnv makes the program keep its login in dir.
	LoginEnv func(dir string) []string
	// Logins lists the files that show a login, in order of preference.
	Logins func(dir string) []string
	// CredentialsDir is the folder that runs must be able to write, because the program replaces its login file
	// when it refreshes the tokens. It is nil for a program that rewrites the file in place.
	CredentialsDir func(dir string) string
	// HostLogin is the file of the user's own login, relative to their home. Only a preconfigured agent uses it.
	HostLogin string
}

// LoginDir is the lasting home of a provider's login.
func LoginDir(belayHome string, provider enum.Provider) string {
	return filepath.Join(belayHome, "logins", string(provider))
}

// FindLogin is the file of the login that `belay login` made, or empty if there is none.
// A link does not count: the sandbox would stop the program from saving refreshed tokens at its target.
func (p Program) FindLogin(loginDir string) string {
	for _, path := range p.Logins(loginDir) {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// HostLoginNote tells a user who has a login of their own why it does not serve. It is empty for any other user.
func (p Program) HostLoginNote(hostHome string) string {
	if _, err := os.Stat(filepath.Join(hostHome, p.HostLogin)); err != nil || hostHome == "" {
		return ""
	}
	return " (Belay keeps a login of its own, and does not use ~/" + p.HostLogin + ")"
}

// URLFrom returns the first of the program's URL variables that is set, and its value. Both are empty if none is.
func (p Program) URLFrom(getenv func(name string) string) (variable, url string) {
	for _, name := range p.URLVariables {
		if value := strings.TrimRight(strings.TrimSpace(getenv(name)), "/"); value != "" {
			return name, value
		}
	}
	return "", ""
}
