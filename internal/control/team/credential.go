package team

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// credentialName matches the names of variables, settings and headers that usually hold a credential. aboutCredential
	// matches those among them that only say something about one, such as TOKEN_FILE.
	credentialName = regexp.MustCompile(`(?i)(authorization|token|secret|password|passwd|passphrase|apikey|cookie|credentials?)($|[_-])|` +
		`(^|[_-])(key|pat|pass|dsn)($|[_-])|[_-](auth|pwd)$`)
	aboutCredential = regexp.MustCompile(`(?i)[_-](file|path|dir|url|name|id|type|mode|limit|header)$`)

	// knownCredential matches the forms that vendors give their tokens, a JSON Web Token, and the start of a private key.
	knownCredential = regexp.MustCompile(`\b(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(live|test)_|xox[a-z]-|npm_|pypi-|hf_|AKIA|AIza|eyJ|` +
		`belay_(operator|user|agent|runner)_)[\w.-]{12,}|-----BEGIN [A-Z ]*PRIVATE KEY`)
	// labelledCredential matches a credential that the text around it gives away: one in a URL, a header or an assignment.
	labelledCredential = regexp.MustCompile(`(?i)://[^/\s@]*:[^/\s@]+@|\b(bearer|basic) [\w.=+/-]{8,}|` +
		`(token|secret|password|passwd|api[_-]?key|[?&]key)=[^\s$&"']`)

	longWord = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	uuidText = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// isCredentialName reports whether a variable, a setting or a header of this name is likely to hold a credential. declared
// holds the names that are known to.
func isCredentialName(name string, declared []string) bool {
	return slices.ContainsFunc(declared, func(other string) bool { return strings.EqualFold(other, name) }) ||
		credentialName.MatchString(name) && !aboutCredential.MatchString(name)
}

// holdsCredential reports whether a text is likely to contain a credential, whatever it is called.
func holdsCredential(text string) bool {
	return knownCredential.MatchString(text) || labelledCredential.MatchString(text) || uuidText.MatchString(text) ||
		slices.ContainsFunc(longWord.FindAllString(text, -1), looksRandom)
}

// looksRandom reports whether a word switches between digits, capitals and small letters more often than a name does.
func looksRandom(word string) bool {
	var digitSwitches, caseSwitches int
	for i := 1; i < len(word); i++ {
		switch before, now := rune(word[i-1]), rune(word[i]); {
		case unicode.IsDigit(before) != unicode.IsDigit(now):
			digitSwitches++
		case unicode.IsUpper(before) != unicode.IsUpper(now):
			caseSwitches++
		}
	}
	return digitSwitches >= 4 || 3*(digitSwitches+caseSwitches) >= len(word)
}
