package team

import "testing"

func TestACredentialIsKnownByItsName(t *testing.T) {
	for name, want := range map[string]bool{
		"GITHUB_PAT": true, "PGPASSWORD": true, "SECRET_KEY_BASE": true, "apiToken": true, "MYSQL_PWD": true, "SENTRY_DSN": true,
		"X-Api-Key": true, "x-declared": true,
		"PATH": false, "GIT_AUTHOR_NAME": false, "MAX_TOKENS": false, "TOKEN_FILE": false, "KEYBOARD": false, "PWD": false,
	} {
		if got := isCredentialName(name, []string{"X-Declared"}); got != want {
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
		if got := holdsCredential(text); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
