package credential

import (
	"regexp"
	"strings"
)

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separator = regexp.MustCompile(`[^a-z0-9]+`)

	// The rest match a name as snakeCase returns it.
	credentialName = regexp.MustCompile(`(authorization|token|secret|password|passwd|passphrase|cookies?|credentials?|creds|` +
		`(api|access|private|license)key)\d*(_|$)|(^|_)(key|pat|(pg|db|ssh|smtp)?pass|pw|dsn|jwt|bearer)\d*(_|$)|(^|_)(auth|api_keys)$|_pwd$`)
	// grantsAccess matches the names of addresses and ids that are themselves enough to get in.
	grantsAccess = regexp.MustCompile(`(^|_)(webhook(_ur[il])?|session_id)$`)
	// aboutCredential matches the names that only say something about a credential, such as TOKEN_FILE or USE_AUTH.
	aboutCredential = regexp.MustCompile(`_(file|path|dir|ur[il]|endpoint|host|port|domain|name|user|username|id|type|mode|method|scheme|` +
		`provider|strategy|format|algorithm|header|prefix|field|env|var|scopes?|audience|issuer|region|store|storage|backend|version|limit|` +
		`budget|count|size|length|threshold|ttl|timeout|expiry|lifetime|interval|seconds|ms|enabled|disabled|required|through)$|` +
		`(^|_)(max|min|num|use|no|skip|enable|disable|require)_(api_)?[a-z]+$|` +
		`(^|_)(sort|primary|foreign|partition|cache|project|space|issue|public|idempotency)_key$`)
	identifierName = regexp.MustCompile(`(^|_)(ids?|uuid|ref|sha|commit|revision|digest|tenant|project|workspace|model|bucket|tools)$`)
)

// IsName reports whether a variable, a setting, a header or a flag of this name is likely to hold a credential.
func IsName(name string) bool {
	words := snakeCase(name)
	return grantsAccess.MatchString(words) || credentialName.MatchString(words) && !aboutCredential.MatchString(words) ||
		words == "pwd" && name != "PWD"
}

// namesIdentifier reports whether a name is that of a value which looks random but is no secret.
func namesIdentifier(name string) bool { return identifierName.MatchString(snakeCase(name)) }

func snakeCase(name string) string {
	return strings.Trim(separator.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_${2}")), "_"), "_")
}
