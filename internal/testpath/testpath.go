// Package testpath tells a repository's tests from the rest of its files.
package testpath

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Usual are the patterns of a project that names none of its own.
var Usual = Patterns{
	"test/", "tests/", "spec/", "e2e/", "testdata/", "__tests__/", "__snapshots__/", "__fixtures__/", "__mocks__/",
	"test.*", "tests.*", "test_*.*", "*_test.*", "*_tests.*", "*_spec.*", "*.test.*", "*.spec.*", "*Test.*", "*Tests.*",
	"conftest.py", "pytest.ini", "jest.config.*", "vitest.config.*",
}

// Patterns are read as the lines of a .gitignore are, except that a later "!" can also take a file out of a folder.
type Patterns []string

// Check refuses a pattern that is malformed or could match nothing.
func Check(pattern string) error {
	glob, _, _ := parse(pattern)
	switch {
	case strings.Contains(pattern, `\`):
		return fmt.Errorf("%q has a backslash; separate folders with /", pattern)
	case glob == "" || glob == "**/." || strings.ContainsAny(pattern, "\n\r"),
		strings.Contains("/"+glob+"/", "/../") || !doublestar.ValidatePattern(glob):
		return fmt.Errorf("%q is not a pattern of paths in the repository, such as tests/ or *_test.go", pattern)
	}
	return nil
}

// Match reports whether the file at path is a test. If no pattern names any, the usual ones come first.
func (p Patterns) Match(path string) (isTest bool) {
	if !slices.ContainsFunc(p, func(pattern string) bool { _, _, excludes := parse(pattern); return !excludes }) {
		p = slices.Concat(Usual, p)
	}
	for _, pattern := range p {
		glob, onlyFolders, excludes := parse(pattern)
		if doublestar.MatchUnvalidated(glob+"/**/*", path) || !onlyFolders && doublestar.MatchUnvalidated(glob, path) {
			isTest = !excludes
		}
	}
	return isTest
}

func parse(pattern string) (glob string, onlyFolders, excludes bool) {
	pattern, excludes = strings.CutPrefix(strings.TrimSpace(pattern), "!")
	pattern, onlyFolders = strings.CutSuffix(pattern, "/")
	if pattern != "" && !strings.Contains(pattern, "/") {
		return "**/" + pattern, onlyFolders, excludes
	}
	return strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/"), onlyFolders, excludes
}
