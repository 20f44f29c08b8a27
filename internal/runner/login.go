package runner

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider/all"
)

const maxLoginBytes = 64 << 10

var loginToken = regexp.MustCompile(`(?i)(?:token|key)"\s*:\s*"((?:[^"\\]|\\.){16,})"`)

// loginFile returns the path of the provider login that the run may use, or "" if there is none. The agent's shell can
// read this file, so its tokens must be masked.
func (r *run) loginFile() string {
	program, known := all.Program(r.start.Agent.Provider)
	switch {
	case known && r.usesHostHome() && hostHome() != "":
		return filepath.Join(hostHome(), program.HostLogin)
	case known && r.start.Agent.Auth == enum.AuthLogin:
		return program.FindLogin(r.loginDir())
	}
	return ""
}

// loginSecrets are the tokens that the run's login holds now.
func (r *run) loginSecrets() []string { return tokensIn(readLogin(r.loginFile())) }

// maskRefreshedLogin makes the masker pick up tokens that are written to the login file later, by this run or another
// that shares the login. The file is reread before each masking, because a file watcher could learn of a token only
// after the agent has printed it.
func (r *run) maskRefreshedLogin() {
	path := r.loginFile()
	if path == "" {
		return
	}
	var last []byte
	r.masker.Follow(func() []string {
		content := readLogin(path)
		if bytes.Equal(content, last) {
			return nil
		}
		last = content
		return tokensIn(content)
	})
}

// readLogin returns nothing if the file cannot be read; the provider reports a missing login.
func readLogin(path string) []byte {
	// An agent can put a named pipe in the file's place, which must not block the runner.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxLoginBytes))
	return content
}

// tokensIn returns each token as the file spells it, and as a JSON reader prints it. The file may be half written.
func tokensIn(login []byte) (tokens []string) {
	for _, match := range loginToken.FindAllSubmatch(login, -1) {
		tokens = append(tokens, string(match[1]))
		var decoded string
		if json.Unmarshal([]byte(`"`+string(match[1])+`"`), &decoded) == nil {
			tokens = append(tokens, decoded)
		}
	}
	return tokens
}
