//go:build ruleguard

// Package lint holds Belay's own rules for golangci-lint.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

// cmp.Or evaluates all its arguments, so a step in a later one runs even after an earlier one has failed.
func stepAfterFailure(m dsl.Matcher) {
	m.Match(`cmp.Or($first, $*_, $step($*_), $*_)`).
		Where(m["first"].Type.Is("error") && !m["step"].Text.Matches(`^(error|errors\.New|fmt\.Errorf|fault\.New)$`)).
		Report("cmp.Or runs $step even if $first fails; check each error in turn")
}

// An if or a switch statement's first part declares what its condition tests. Any other effect goes on a line of its own.
func effectInCondition(m dsl.Matcher) {
	m.Match(`if $f($*_); $_ { $*_ }`, `if $f($*_); $_ { $*_ } else { $*_ }`, `switch $f($*_); { $*_ }`).
		Report("call $f in a statement of its own")
}
