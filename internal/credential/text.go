package credential

import (
	"regexp"
	"slices"
	"unicode"
)

var (
	// vendorToken matches the forms that vendors give their tokens, a JSON Web Token, and the start of a private key.
	vendorToken = regexp.MustCompile(`\b(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(live|test)_|xox[a-z]-|npm_|pypi-|hf_|AKIA|AIza|eyJ|` +
		`belay_(operator|user|agent|runner)_)[\w.-]{12,}|^(sk|ghp|gho|xox[a-z]|glpat|ntn)[-_]\S{6,}|-----BEGIN [A-Z ]*PRIVATE KEY`)
	// signIn matches a password in a URL or in a database's address, and the value of an Authorization header.
	signIn = regexp.MustCompile(`(?i)://[^/\s@]*:[^/\s]+@|^\w+:\S+@(tcp|unix)\(|\b(bearer|basic) [\w.=+/-]{8,}|^bearer \S`)
	// label matches the start of an assignment, a header or a JSON field, and firstWord the value after it.
	label     = regexp.MustCompile(`([\w-]+)("\s*:|=|:)\s*["']?`)
	firstWord = regexp.MustCompile(`^[^\s$&"';,/][^\s&"';,}]*`)

	urlHost   = regexp.MustCompile(`://[^/\s@]*(/|$)`)
	longWord  = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	camelCase = regexp.MustCompile(`^[A-Za-z][a-z]{2,}([A-Z][a-z]+)*[A-Z][a-z]{2,}([A-Z][a-z]+)*$`)
	uuidText  = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// InText reports whether a text is likely to contain a credential, whatever it is called.
func InText(text string) bool { return isMarked(text) || holdsRandomWord(text) }

// ReplaceVendorTokens replaces each token that has a vendor's own form.
func ReplaceVendorTokens(text, with string) string { return vendorToken.ReplaceAllString(text, with) }

// isMarked reports whether a text holds a credential that its own form, or a label before it, gives away.
func isMarked(text string) bool {
	if vendorToken.MatchString(text) || signIn.MatchString(text) {
		return true
	}
	text = urlHost.ReplaceAllString(text, " ") // HOST:PORT is no label
	return slices.ContainsFunc(label.FindAllStringSubmatchIndex(text, -1), func(at []int) bool {
		name, value := text[at[2]:at[3]], firstWord.FindString(text[at[1]:])
		return value != "" && IsName(name) && (!plainChoice.MatchString(value) || snakeCase(name) == "authorization")
	})
}

func holdsRandomWord(text string) bool {
	text = urlHost.ReplaceAllString(text, " ")
	return uuidText.MatchString(text) ||
		slices.ContainsFunc(longWord.FindAllString(text, -1), func(word string) bool { return !camelCase.MatchString(word) && looksRandom(word) })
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
