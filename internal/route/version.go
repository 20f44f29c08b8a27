package route

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The headers of the precondition that every PATCH and PUT takes. A GET of the same path answers with VersionHeader, whose value
// the write sends back in IfVersionHeader.
const (
	VersionHeader   = "Belay-Version"
	IfVersionHeader = "Belay-If-Version"
)

// NoVersion is the version of something that does not exist yet.
const NoVersion = "none"

// WholeValue is the only field of a value that is not a JSON object, such as a list of grants.
const WholeValue = "*"

// Version has a digest of each top-level field of an entity. So a write can be checked against only the fields that it sets.
type Version map[string]string

// VersionOf returns the version of an entity's JSON.
func VersionOf(entity []byte) Version {
	// Every GET pays for this, so the fields are read in place.
	fields := jsontext.NewDecoder(bytes.NewBuffer(entity), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	version := make(Version, usualFields)
	opening, err := fields.ReadToken()
	for isObject := opening.Kind() == '{'; isObject && err == nil; {
		var name jsontext.Token
		if name, err = fields.ReadToken(); name.Kind() == '}' {
			return version
		} else if err == nil {
			var value jsontext.Value
			key := name.String()
			value, err = fields.ReadValue()
			version[key] = digestOf(value)
		}
	}
	return Version{WholeValue: digestOf(entity)}
}

const usualFields = 32

func digestOf(value jsontext.Value) string {
	if kind := value.Kind(); kind == '{' || kind == '[' {
		value = value.Clone()
		_ = value.Compact() // text that is not JSON stays as it is
	}
	digest := sha256.Sum256(bytes.TrimSpace(value))
	return base64.RawURLEncoding.EncodeToString(digest[:6])
}

// ParseVersion reads what String wrote. It reports false for any other text.
func ParseVersion(text string) (Version, bool) {
	version := Version{}
	if text == NoVersion {
		return version, true
	}
	for pair := range strings.SplitSeq(text, ",") {
		name, digest, found := strings.Cut(strings.TrimSpace(pair), ":")
		if !found {
			return nil, false
		}
		version[name] = digest
	}
	return version, true
}

func (v Version) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, name+":"+v[name])
	}
	return cmp.Or(strings.Join(pairs, ","), NoVersion)
}

// TakesVersion reports whether requests with this method take IfVersionHeader.
func TakesVersion(method string) bool { return method == http.MethodPatch || method == http.MethodPut }
