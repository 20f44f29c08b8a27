package testpath

import "testing"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		patterns     Patterns
		tests, other []string
	}{
		{
			nil,
			[]string{"test.sh", "a/b_test.go", "a/testdata/b/c", "tests/a.py", "src/a.test.tsx", "a/conftest.py", "src/test/A.java", "ATest.kt"},
			[]string{"latest.go", "contest/a.go", "test", "attest.py", "src/testing.go", "README.md"},
		},
		{Patterns{"!django/test/"}, []string{"tests/a.py"}, []string{"django/test/client.py"}},
		{Patterns{"t/"}, []string{"t/a.t", "lib/t/b/c"}, []string{"t", "a_test.go"}},
		{Patterns{"/t", "./check/*.sh"}, []string{"t", "t/a", "check/a.sh"}, []string{"lib/t/a", "a/check/a.sh", "check/a/b.sh"}},
		{Patterns{" tests/ ", "!tests/helper.py"}, []string{"tests/a.py"}, []string{"tests/helper.py"}},
		{Patterns{"src/**/*.{spec,test}.ts"}, []string{"src/a.spec.ts", "src/a/b.test.ts"}, []string{"a.spec.ts", "src/a.ts"}},
	} {
		for want, paths := range map[bool][]string{true: c.tests, false: c.other} {
			for _, path := range paths {
				if got := c.patterns.Match(path); got != want {
					t.Errorf("%q matches %s: %v", c.patterns, path, got)
				}
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for _, pattern := range Usual {
		if err := Check(pattern); err != nil {
			t.Error(err)
		}
	}
	for _, pattern := range []string{"", " ", "/", "./", "!", "[a", "{a,b", `tests\unit`, "../tests", "a\nb"} {
		if Check(pattern) == nil {
			t.Errorf("%q was taken", pattern)
		}
	}
}
