package allowlist

import (
	"testing"
)

func FuzzAHostIsWrittenAsItIsRead(f *testing.F) {
	for _, seed := range []string{
		"example.com", "*.Example.com:8443", "public:ropes.test", "https://bücher.example/", "[::1]:5432", "[2001:db8::1]", "10.0.0.1:22",
		"public:80", "localhost.:1", "a@b", "127.0.0.1.:80",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := Parse(text); err == nil {
			if again, err := Parse(rule.String()); err != nil || again != rule {
				t.Errorf("%#v is written as %q, which is read as %#v, %v", rule, rule, again, err)
			}
		}
		for _, read := range []func(string) (Target, bool){ParseTarget, TargetOf} {
			target, ok := read(text)
			if again, _ := ParseTarget(target.String()); ok && again != target {
				t.Errorf("the target %q has the second spelling %q", target, again)
			}
		}
	})
}
