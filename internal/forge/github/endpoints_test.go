package github

import "testing"

func TestEndpoints(t *testing.T) {
	for web, want := range map[string][2]string{
		"https://github.com":      {"https://api.github.com/", "https://api.github.com/graphql"},
		"https://acme.ghe.com":    {"https://api.acme.ghe.com/", "https://api.acme.ghe.com/graphql"},
		"https://git.example.com": {"https://git.example.com/api/v3/", "https://git.example.com/api/graphql"},
	} {
		if rest, graphQL := endpoints(web); [2]string{rest, graphQL} != want {
			t.Errorf("%s: got %s and %s", web, rest, graphQL)
		}
	}
}
