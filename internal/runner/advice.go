package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/gitrelay"
	"github.com/belay/belay/internal/runner/provider"
)

// adviceBytes is how much of the end of a failed program's output is searched for the sandbox's part in it.
const adviceBytes = 16 << 10

// A program seldom knows that a sandbox is why it failed. These match what it says instead.
var (
	saysReadOnly = regexp.MustCompile(`(?i)read-only file system|\bEROFS\b`)
	saysDenied   = regexp.MustCompile(`(?i)permission denied|operation not permitted|\bEACCES\b|\bEPERM\b`)
	saysMissing  = regexp.MustCompile(`(?i)no such file|not found|nonexistent|cannot find|\bENOENT\b`)
	saysCreating = regexp.MustCompile(`(?i)\b(create|creating|mkdir|touch|write|writing)\b`)
	saysNoRoute  = regexp.MustCompile(`(?i)could not resolve host|failure in name resolution|network is unreachable|` +
		`\bEAI_AGAIN\b|\bENETUNREACH\b`)
	saysRefused = regexp.MustCompile(`(?i)connection refused|\bECONNREFUSED\b|(failed to|couldn't) connect`)
	saysNoToken = regexp.MustCompile(`\b(E401|ENEEDAUTH|ERR_PNPM_FETCH_40[13]|YN0041)\b|could not read Username|` +
		`Permission denied \(publickey|Authentication failed for '|reading https?://\S+: 401|` +
		`401 Error, Credentials|User for \S+: |Request failed \\?"401|` +
		`lack of valid authentication credentials|` + gitrelay.Withheld)

	absolutePath = regexp.MustCompile(`(?:^|[\s'"‘“=(` + "`" + `])(/[^\s'"’”:,;)` + "`" + `]+)`)
	// speaker matches the program that a message such as "/bin/sh: 1: FILE: Permission denied" starts with.
	speaker   = regexp.MustCompile(`^/\S+: (.+: )`)
	localPort = regexp.MustCompile(`(?:localhost|127\.0\.0\.1|::1\]?)["']?(?::|,? port )(\d+)`)
)

// sandboxError is the failure of a command that the sandbox had a part in. The command's output ends with the advice.
type sandboxError struct{ error }

func (e sandboxError) Unwrap() error { return e.error }

func hasExited(err error) bool {
	_, exited := errors.AsType[*proc.ExitError](err)
	return exited
}

// sandboxAdvice returns a sentence for each way in which the sandbox stopped a program that then failed with this
// output. Each names the setting that opens the way.
func (r *run) sandboxAdvice(sandbox proc.Sandbox, output string) (advice []string) {
	const mostPaths = 2
	refused := r.network.contacts.takeRecent()
	if len(refused) > 0 {
		advice = append(advice, r.hostAdvice(refused))
	}
	var paths []string
	for line := range strings.Lines(output) {
		if found := r.pathAdvice(sandbox, line); found != "" && len(paths) < mostPaths && !slices.Contains(paths, found) {
			paths = append(paths, found)
		}
	}
	advice = append(advice, paths...)
	if len(refused) == 0 && r.networkMode() != enum.NetworkOpen && sandbox.Enforced().Files {
		advice = append(advice, r.routeAdvice(output))
	}
	if saysNoToken.MatchString(output) {
		advice = append(advice, r.tokenAdvice())
	}
	return slices.DeleteFunc(advice, func(sentence string) bool { return sentence == "" })
}

func (r *run) editAgent(flags string) string {
	name := r.start.Agent.Name
	if name == "" || strings.ContainsAny(name, " \t'\"$`\\") {
		name = r.start.Agent.ID
	}
	return "`belay agent edit " + name + " " + flags + "`"
}

func (r *run) hostAdvice(refused []string) string {
	const shown = 5
	hosts := strings.Join(refused[:min(len(refused), shown)], ", ")
	if r.networkMode() == enum.NetworkNone {
		return fmt.Sprintf("Belay's sandbox refused %s, since the agent has no network; a person can change that with %s.",
			hosts, r.editAgent("--network allowlist --allow "+refused[0]))
	}
	return fmt.Sprintf("Belay's sandbox refused %s, which a person can allow from the inbox, in the project's hosts "+
		"(`belay project edit PROJECT --allow %s`), or with `belay do --allow`.", hosts, refused[0])
}

// routeAdvice is for a program that went round the proxy, or called a port of the runner's machine.
func (r *run) routeAdvice(output string) string {
	for line := range strings.Lines(output) {
		match := localPort.FindStringSubmatch(line)
		if match == nil || !saysRefused.MatchString(line) {
			continue
		}
		if port, err := strconv.ParseUint(match[1], 10, 16); err == nil && port > 0 && !r.network.loopback.Serves(uint16(port)) {
			return fmt.Sprintf("Belay's sandbox has a localhost of its own. If port %d is a service of the runner's machine, "+
				"a person can open it with `--allow localhost:%[1]d`, on `belay do` or `belay project edit`.", port)
		}
	}
	if saysNoRoute.MatchString(output) {
		return "Belay's sandbox has no DNS and no route for a program that ignores HTTPS_PROXY. A person can forward its server to " +
			"a local port and give `--allow localhost:PORT`, or open the network with " + r.editAgent("--network open") + "."
	}
	return ""
}

func (r *run) tokenAdvice() string {
	switch {
	case r.withholdsTokens() && !r.access.inUse:
		return "Belay gives the user's registry tokens and git credentials only to a setup that no agent can have changed; " +
			"a person can share them with `belay project edit PROJECT --share-registry-tokens`."
	case r.access.inUse:
		return "A registry or a git host refused the credentials of the runner's user, or Belay found none for it; " +
			"sign in to it on the runner's machine."
	}
	return "Belay's sandbox has no credentials for that registry or git host, since the settings of the runner's user name none; " +
		"sign in to it on the runner's machine, or give the agent a token with " + r.editAgent("--secret NAME") + "."
}

// pathAdvice looks in one line of output for a path that the sandbox keeps from the program.
func (r *run) pathAdvice(sandbox proc.Sandbox, line string) string {
	readOnly, denied := saysReadOnly.MatchString(line), saysDenied.MatchString(line)
	if !readOnly && !denied && !saysMissing.MatchString(line) || !sandbox.Enforced().Files {
		return ""
	}
	// The path that a message is about comes last, after that of the program or the script.
	for _, match := range slices.Backward(absolutePath.FindAllStringSubmatch(speaker.ReplaceAllString(line, "$1"), -1)) {
		path := filepath.Clean(match[1])
		if resolved := proc.RealPaths(path); len(resolved) > 0 {
			path = resolved[0]
		}
		_, missing := os.Lstat(path)
		writing := readOnly || saysCreating.MatchString(line) || denied && missing != nil
		switch readable := opens(sandbox, sandbox.Read, path); {
		case opens(sandbox, append([]string{sandbox.Temp}, sandbox.Write...), path), proc.Within(path, "/proc"), proc.Within(path, "/dev"):
		case !readOnly && !denied && (readable || missing != nil && (!writing || !exists(filepath.Dir(path)))):
			// It is missing outside the sandbox too.
		case proc.Within(path, r.hub.config.Home):
			return fmt.Sprintf("Belay's sandbox keeps %s as it is, and no setting opens BELAY_HOME.", path)
		case writing:
			if missing != nil {
				path = filepath.Dir(path)
			}
			return fmt.Sprintf("Belay's sandbox does not let it write to %s; a person can add that to the agent's sandbox.write (%s).",
				path, r.editAgent("--write "+shellquote.Join(path)))
		case !readable:
			return fmt.Sprintf("Belay's sandbox does not let it read %s; a person can add that to the agent's sandbox.read (%s).",
				path, r.editAgent("--read "+shellquote.Join(path)))
		}
		return ""
	}
	return ""
}

// opens reports whether one of the allowed paths holds path, with nothing closed in between.
func opens(sandbox proc.Sandbox, allowed []string, path string) bool {
	return slices.ContainsFunc(allowed, func(open string) bool {
		return open != "" && proc.Within(path, open) && !slices.ContainsFunc(sandbox.Closed, func(closed string) bool {
			return proc.Within(path, closed) && !proc.Within(open, closed)
		})
	})
}

// withSandboxAdvice adds to the failure of the agent's program what the sandbox had to do with it.
func (r *run) withSandboxAdvice(err error) error {
	if _, quota := errors.AsType[*provider.QuotaError](err); err == nil || quota || r.ctx.Err() != nil {
		return err
	}
	advice := r.sandboxAdvice(r.sandbox, r.masker.String(r.agentErrors.String())+"\n"+err.Error())
	if len(advice) == 0 && strings.Contains(err.Error(), "outside the sandbox") {
		advice = []string{"A person can add its folder to the agent's sandbox.read (" + r.editAgent("--read FOLDER") + ")."}
	}
	if len(advice) == 0 {
		return err
	}
	return fmt.Errorf("%w. %s", err, strings.Join(advice, " "))
}

// adviseOnCommand names, once in a run, each setting that would have let one of the agent's own commands through. A refused
// host has an event of its own.
func (r *run) adviseOnCommand(output []byte) {
	const mostSentences = 5
	tail := r.masker.String(string(output[max(0, len(output)-adviceBytes):]))
	var advice []string
	for line := range strings.Lines(tail) {
		// An agent looks for many files that are not there, so only a plain refusal counts.
		if saysReadOnly.MatchString(line) || saysDenied.MatchString(line) {
			advice = append(advice, r.pathAdvice(r.sandbox, line))
		}
	}
	if r.networkMode() != enum.NetworkOpen && r.sandbox.Enforced().Files {
		advice = append(advice, r.routeAdvice(tail))
	}
	if saysNoToken.MatchString(tail) {
		advice = append(advice, r.tokenAdvice())
	}
	r.advised.mu.Lock()
	defer r.advised.mu.Unlock()
	for _, sentence := range advice {
		if sentence != "" && len(r.advised.sentences) < mostSentences && !slices.Contains(r.advised.sentences, sentence) {
			r.advised.sentences = append(r.advised.sentences, sentence)
			r.status(sentence)
		}
	}
}

// givenAdvice is what adviseOnCommand has said so far.
type givenAdvice struct {
	mu        sync.Mutex
	sentences []string
}
