package credential

import (
	"strings"
	"testing"
)

func TestACredentialIsKnownByItsName(t *testing.T) {
	for name, want := range map[string]bool{
		"GITHUB_PAT": true, "PGPASSWORD": true, "SECRET_KEY_BASE": true, "apiToken": true, "MYSQL_PWD": true, "SENTRY_DSN": true,
		"X-Api-Key": true,
		"PATH":      false, "GIT_AUTHOR_NAME": false, "MAX_TOKENS": false, "TOKEN_FILE": false, "KEYBOARD": false, "PWD": false,
	} {
		if got := IsName(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestACredentialIsKnownByItsForm(t *testing.T) {
	for text, want := range map[string]bool{
		"ghp_inventedforthistest":                      true,
		"postgres://me:pw@db.example/shop":             true,
		"Bearer invented":                              true,
		"deploy --token=invented":                      true,
		"https://hooks.example/4f9a01c7be22d83a6c5e":   true,
		"qWeRtYuIoPaSdFgHjK":                           true,
		"00000000-0000-7000-8000-000000000000":         true,
		"deploy --token=$TOKEN":                        false,
		"claude-sonnet-4-5-20250929":                   false,
		"/usr/lib/x86_64-linux-gnu:/opt/go1.26/bin":    false,
		"https://registry.example:8443/repository/npm": false,
		"-XX:+UseContainerSupport":                     false,
	} {
		if got := InText(text); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestCredentialsAreToldFromSettings(t *testing.T) {
	const uuid = "00000000-0000-7000-8000-000000000000"
	for want, entries := range map[bool][]string{
		true: {
			"GITHUB_TOKEN=abcdef", "X-Api-Key=abcdef", "DB=postgres://a:b@db/x", "ANY=sk-abcdef", `EXTRA={"Authorization": "Bearer a.b"}`,
			"DB_PASS=hunter2", "MYSQL_PWD=hunter2", "DB=Server=x;Password=hunter2", "PGPASS=abc", "MYSQL_CREDS=u:pw123456",
			"SLACK_WEBHOOK_URL=https://hooks.example/a/b", "SENTRY_DSN=https://abc@errors.example/1", "DB_PASSWORD=abc12", "DB_PASSWORD=1234",
			"TOKEN_PROD=abc", "AWS_SECRET_ACCESS_KEY=/abc/def+ghi", "ANY=" + uuid, "URL=https://example.com/?a=b&apiKey=abc",
		},
		false: {
			"TOKEN_LIMIT=100000", "AUTH_MODE=oauth2", "MCP_AUTH=oauth2", "MAX_TOKENS=4096", "MAX_TOKEN=4096", "LEVEL=verbose", "API_KEY=",
			"ROOT=/a/long/path/4f9a01c7be22d83a6c5e", "TENANT_ID=" + uuid, "JIRA_PROJECT_KEY=CLIMBING", "GIT_AUTHOR_NAME=Somebody",
			"GOOGLE_APPLICATION_CREDENTIALS=/keys/a.json", "TOKEN_URL=https://auth:8443/token", "BYPASS=localhost", "ONLY=getPullRequestById",
			`LIMITS={"max_tokens": 100, "auth": false}`, "URL=https://example.com/mcp?team=climbers",
		},
	} {
		for _, entry := range entries {
			if name, value, _ := strings.Cut(entry, "="); Is(name, value) != want {
				t.Errorf("%s: want %t", entry, want)
			}
		}
	}
}

func TestCredentialsAreFoundInArguments(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			"--pass|abc", "--pat=abc", "--pwd|abc", "--apiClientSecret|abc", "-t|your_monday_api_token", "-p|pw123456", "API_KEY=abcdef",
			"Authorization: Bearer a.b.c", "X-Api-Key:abcdef", `{"apiKey":"abcdef"}`, "postgres://a:b@db/mcp",
			"--url=https://example.com/mcp?auth=abcdef",
		},
		false: {
			"-t|stdio", "-t|streamable-http", "-p|8080", "--max-tokens=100000", "--key-file=/etc/some.pem", "--token|--verbose", "--no-auth|serve",
			"a-very-long-name-of-some-mcp-server-package", "--auth|none",
		},
	} {
		for _, line := range lines {
			if args := strings.Split(line, "|"); InArgument(args, len(args)-1) != want {
				t.Errorf("%s: want %t", line, want)
			}
		}
	}
}
