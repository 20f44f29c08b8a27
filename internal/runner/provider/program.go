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
	// Tokens are what the program takes in its place, in order of preference. Clouds come before them all.
	Tokens []Token
	Clouds []Cloud
	// URLVariables are the environment variables that can set the endpoint for the API key, in order of preference.
	URLVariables []string
	// VendorURL is the endpoint that the program uses by default.
	VendorURL string
	// Install is the shell command that installs the version that Belay is tested with.
	Install string

	// LoginArgs are the arguments that make Command sign in. LoginAdvice is shown to the user beforehand.
	LoginArgs   []string
	LoginAdvice string
	// LoginEnv returns the environment variables that make the program store its login in dir.
	LoginEnv func(dir string) []string
	// Logins lists the files under dir whose presence means that the user is signed in, in order of preference.
	Logins func(dir string) []string
	// CredentialsDir is the folder that runs must be able to write, because the program replaces its login file
	// when it refreshes the tokens. It is nil for a program that rewrites the file in place.
	CredentialsDir func(dir string) string
	// LoginURLs are the vendor's hosts that the program calls when it uses a login.
	LoginURLs []string
	// HostLogin is the file of the user's own login, relative to their home. Only a preconfigured agent uses it.
	HostLogin string
}

// LoginDir returns the folder in which Belay stores a provider's login.
func LoginDir(belayHome string, provider enum.Provider) string {
	return filepath.Join(belayHome, "logins", string(provider))
}

// FindLogin returns the path of the login file that `belay login` made, or "" if there is none. A symlink is ignored,
// because the sandbox would stop the program from saving refreshed tokens at its target.
func (p Program) FindLogin(loginDir string) string {
	for _, path := range p.Logins(loginDir) {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// HostLoginNote returns a remark for error messages, explaining that Belay does not use the user's own login. It
// returns "" if the user has no such login.
func (p Program) HostLoginNote(hostHome string) string {
	if _, err := os.Stat(filepath.Join(hostHome, p.HostLogin)); err != nil || hostHome == "" {
		return ""
	}
	return " (Belay keeps a login of its own, and does not use ~/" + p.HostLogin + ")"
}

// URLFrom returns the first of the program's URL variables that is set, and its value. Both are empty if none is.
func (p Program) URLFrom(getenv Getenv) (variable, url string) {
	for _, name := range p.URLVariables {
		if value := strings.TrimRight(strings.TrimSpace(getenv(name)), "/"); value != "" {
			return name, value
		}
	}
	return "", ""
}
