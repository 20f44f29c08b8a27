//go:build integration

package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

// withEnv is the same user in a shell that has more variables.
func (u *user) withEnv(variables ...string) *user {
	changed := *u
	changed.env = slices.Concat(u.env, variables)
	return &changed
}

func finishingModel(t *testing.T, tasks int) *scripted.Server {
	finish := []scripted.Step{scripted.CallTool("finish_task", `{"disposition":"done","summary":"ok"}`), scripted.Say("ok")}
	return scripted.Start(t, slices.Repeat(finish, tasks)...)
}

func TestTheShellsKeyGoesToTheShellsEndpoint(t *testing.T) {
	t.Parallel()
	for provider, c := range map[string]struct {
		program, keyVariable, urlVariable, path, header, want string
		locate                                                func(testing.TB) string
	}{
		"codex":  {"codex", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1/", "Authorization", "Bearer gateways-key", testenv.Codex},
		"claude": {"claude", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "", "X-Api-Key", "gateways-key", testenv.Claude},
		"acp":    {"gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "", "X-Goog-Api-Key", "gateways-key", testenv.Gemini},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			gateway, u := finishingModel(t, 1), newUser(t, "")
			u.install(c.program, c.locate(t), "bash", "node")
			u.env = append(u.env, "HTTPS_PROXY="+gateway.URL)
			shell := u.withEnv(c.keyVariable+"=gateways-key", c.urlVariable+"="+gateway.URL+c.path)

			shell.belay("do", "x", "--model", "scripted").want(0, "which "+c.urlVariable+" names")

			equal(t, "the key", gateway.Requests()[0].Header.Get(c.header), c.want)
			// The gateway's key has not been stored as the key for the vendor's own endpoint.
			u.belay("do", "x", "--provider", provider).wantOneLine(1, "there is no key and no login")
		})
	}
}

// tellsItsSignIn stands in for Claude Code. It prints only the end of its key, since the whole would be masked.
const tellsItsSignIn = `#!/bin/sh
key=; [ -z "$CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR" ] || read -r key <&3
echo "at ${ANTHROPIC_BASE_URL:-the vendor} with ${key#key-of-}${CLAUDE_SECURESTORAGE_CONFIG_DIR:+the login}." >&2
exit 1
`

func TestAKeyOrLoginGoesOnlyToTheEndpointThatItWasSetFor(t *testing.T) {
	t.Parallel()
	// The stand-in connects to nothing.
	const gateway, other = "https://gateway.invalid", "https://other.invalid"
	u := newUser(t, "")
	u.write(filepath.Join(u.bin, "claude"), tellsItsSignIn)
	u.write(u.home().Path("logins/claude/credentials/.credentials.json"), "{}")
	urlOnly := u.withEnv("ANTHROPIC_BASE_URL=" + gateway)
	both := urlOnly.withEnv("ANTHROPIC_API_KEY=key-of-gateway")

	u.belay("do", "x").want(1, "at the vendor with the login.")
	// Through the gateway the program would see neither, and a call would go to the vendor.
	u.belay("agent", "edit", "claude", "--auth", "direct_key").want(0)
	urlOnly.belay("do", "x").wantOneLine(1, "no key for "+gateway, "unset ANTHROPIC_BASE_URL")
	u.withEnv("ANTHROPIC_API_KEY=key-of-vendor", "ANTHROPIC_BASE_URL=https://api.anthropic.com/").belay("do", "x").
		want(1, "at the vendor with vendor.")
	urlOnly.belay("do", "x").wantOneLine(1, "no key for "+gateway)
	both.belay("do", "x", "--base-url", other).wantOneLine(1, "no key for "+other, "ANTHROPIC_API_KEY is for "+gateway)

	both.belay("do", "x").want(1, "at "+gateway+" with gateway.")
	urlOnly.belay("do", "x").want(1, "at "+gateway+" with gateway.")
	u.belay("do", "x").want(1, "at the vendor with vendor.")

	// A named agent and an issue's own keep their endpoint, and its key.
	both.belay("do", "x", "--agent", "claude").want(1, "at the vendor with vendor.")
	both.belay("do", "--issue", "TASK-2", "again").want(1, "at the vendor with vendor.")
	u.withEnv("ANTHROPIC_API_KEY=key-of-other").belay("do", "x", "--base-url", other).want(1, "at "+other+" with other.")
	both.belay("do", "x", "--base-url", other).want(1, "at "+other+" with other.")
	equal(t, "the stored keys", len(decode[[]secret.Secret](u.belay("secret", "list", "--json"))), 3)

	// An agent with an endpoint in its env is given no key.
	u.belay("agent", "add", "own", "--provider", "claude", "--env", "ANTHROPIC_BASE_URL="+other).want(0)
	u.withEnv("ANTHROPIC_API_KEY=key-of-vendor").belay("do", "x", "--agent", "own").want(1, "no API key for Claude Code")

	u.withEnv("ANTHROPIC_BASE_URL=gateway.invalid").belay("do", "x").wantOneLine(1, "ANTHROPIC_BASE_URL must be an http or https URL")
}

func TestDoctorNamesTheEndpointOfTheShellsKey(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write(filepath.Join(u.bin, "codex"), "#!/bin/sh\n")
	u.env = append(u.env, "OPENAI_API_BASE=https://gateway.invalid/v1")
	u.belay("doctor").want(0, "has no key here for https://gateway.invalid/v1", "unset OPENAI_API_BASE")
	u.withEnv("OPENAI_API_KEY=invented").belay("doctor").want(0, "with OPENAI_API_KEY for https://gateway.invalid/v1")
}

// tellsItsVariables stands in for Claude Code, and prints the ends of its credentials.
const tellsItsVariables = `#!/bin/sh
key=; [ -z "$CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR$CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR" ] || read -r key <&3
oauth=${CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR:+oauth}
echo "<${key#key-of-}|$oauth|${ANTHROPIC_AUTH_TOKEN:+bearer}|$AWS_REGION${AWS_SESSION_TOKEN#key-of-}>" >&2
exit 1
`

func TestATaskFollowsTheShellFromOneSignInToAnother(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write(filepath.Join(u.bin, "claude"), tellsItsVariables)
	do := func(variables ...string) outcome { return u.withEnv(variables...).belay("do", "x") }
	do("CLAUDE_CODE_OAUTH_TOKEN=key-of-plan").want(1, "<plan|oauth||>", "not through the gateway")
	do().want(1, "<plan|oauth||>")
	do("ANTHROPIC_AUTH_TOKEN=key-of-gateway").want(1, "<||bearer|>")
	do("CLAUDE_CODE_USE_BEDROCK=1").wantOneLine(1, "Amazon Bedrock", "AWS_ACCESS_KEY_ID")
	bedrock := []string{"CLAUDE_CODE_USE_BEDROCK=1", "AWS_REGION=eu-west-1", "AWS_ACCESS_KEY_ID=key-of-id", "AWS_SECRET_ACCESS_KEY=key-of-it"}
	do(append(bedrock, "AWS_SESSION_TOKEN=key-of-monday")...).want(1, "Using Amazon Bedrock", "<|||eu-west-1monday>")
	do(append(bedrock, "AWS_SESSION_TOKEN=key-of-tuesday")...).want(1, "<|||eu-west-1tuesday>")
	do().want(1, "<|||eu-west-1tuesday>")
	do("ANTHROPIC_API_KEY=key-of-vendor").want(1, "|||>")
}
