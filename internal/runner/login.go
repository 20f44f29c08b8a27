package runner

import (
	"io"
	"os"
	"regexp"

	"github.com/belay/belay/internal/runner/provider/all"
)

const maxLoginBytes = 1 << 20

var loginToken = regexp.MustCompile(`(?i)"\w*(?:token|key)"\s*:\s*"([^"\\]{16,}?)"`)

// loginSecrets are the tokens in the login that the run may use, which its shell can read.
func (r *run) loginSecrets() (secrets []string) {
	program, known := all.Program(r.start.Agent.Provider)
	if !known || r.start.Agent.Auth != "login" && !r.usesHostHome() {
		return nil
	}
	file, err := os.Open(program.FindLogin(r.loginDir(), hostHome()))
	if err != nil {
		return nil // the provider says that there is none
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxLoginBytes))
	for _, match := range loginToken.FindAllSubmatch(content, -1) {
		secrets = append(secrets, string(match[1]))
	}
	return secrets
}
