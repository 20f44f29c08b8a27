package credential

import (
	"strings"
	"testing"
)

func FuzzACredentialIsFoundWhateverSurroundsIt(f *testing.F) {
	f.Add("API_KEY", "https://host.test:8080/a?token=b", `{"password": "x"}`)
	f.Add("--tokenFile", "/etc/key.pem", "Authorization: Basic")
	f.Add("-p", "true", "0f8fad5b-d9cb-469f-a165-70867728950e aB3dE6gH9jK2mN5pQ8")
	const token = "ghp_" + "0123456789abcdefghij"
	f.Fuzz(func(t *testing.T, name, before, after string) {
		for _, secret := range []string{token, "postgres://pat:hunter2@db.test/a", "Bearer abcdefgh", "password=hunter2"} {
			if text := before + " " + secret + " " + after; !InText(text) || !Is(name, text) || !InArgument([]string{name, text}, 1) {
				t.Errorf("%q, named %q, passes: in text %t, as a value %t", text, name, !InText(text), !Is(name, text))
			}
		}
		if hidden := ReplaceVendorTokens(before+" "+token+" "+after, "*"); strings.Count(hidden, token) > strings.Count(before+" "+after, token) {
			t.Errorf("the token is in %q", hidden)
		}
		if Is(name, before) != Is(name, " "+before+"\r\n") {
			t.Errorf("white space around %q changes the answer for %q", before, name)
		}
		if flag := "--a" + name; flagName.MatchString(flag) && !flagName.MatchString(before) && !strings.Contains(before, "=") &&
			InArgument([]string{flag, before}, 1) != InArgument([]string{flag + "=" + before}, 0) {
			t.Errorf("it matters whether %q is joined to %s", before, flag)
		}
	})
}
