// Package mask hides known secrets in text, in JSON and in streams.
package mask

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/belay/belay/internal/jsonx"
)

const (
	// Marker is the text that replaces a secret.
	Marker = "[masked]"
	// MinLength is the length of the shortest value that is masked. Shorter ones occur everywhere by chance.
	MinLength = 4
)

// Masker replaces a set of secrets with Marker. It is safe for concurrent use.
type Masker struct {
	mu sync.Mutex
	// patterns is replaced when it grows, and never changed in place.
	patterns [][]byte
	source   func() []string
}

// New returns a masker that hides the secrets, both as they are and in their JSON-escaped and URL-encoded forms.
func New(secrets ...string) *Masker { return &Masker{patterns: patternsOf(secrets)} }

// Follow makes the masker call source before each use, to learn of new secrets. Calls are serialized, and a secret is never
// forgotten.
func (m *Masker) Follow(source func() []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.source = source
}

// Add makes the masker hide more secrets.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(secrets)
}

func (m *Masker) add(secrets []string) {
	if added := patternsOf(secrets); len(added) > 0 {
		all := slices.Concat(m.patterns, added)
		slices.SortFunc(all, bytes.Compare)
		m.patterns = slices.CompactFunc(all, bytes.Equal)
	}
}

// currentPatterns returns the patterns, after adding any new secrets from source.
func (m *Masker) currentPatterns() [][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.source != nil {
		m.add(m.source())
	}
	return m.patterns
}

func patternsOf(secrets []string) (patterns [][]byte) {
	var spellings []string
	for _, secret := range secrets {
		// Trim the secret, since one read from a file often ends in a newline that a shell then drops.
		if secret = strings.TrimSpace(secret); len(secret) < MinLength {
			continue
		}
		spellings = append(spellings, secret, strings.ReplaceAll(secret, "\n", "\r\n"),
			url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`))
		withHTMLEscaped, _ := json.Marshal(secret) // a string always encodes
		for _, quoted := range [][]byte{jsonx.Bytes(secret), withHTMLEscaped} {
			spellings = append(spellings, string(quoted[1:len(quoted)-1]))
		}
	}
	slices.Sort(spellings)
	for _, spelling := range slices.Compact(spellings) {
		patterns = append(patterns, []byte(spelling))
	}
	return patterns
}

// Bytes masks a whole text.
func (m *Masker) Bytes(text []byte) []byte {
	s := Stream{masker: m, held: text}
	return s.Flush()
}

// String masks a whole text.
func (m *Masker) String(text string) string { return string(m.Bytes([]byte(text))) }

// JSON masks the strings of a valid JSON document, however they are escaped, and leaves it valid.
func (m *Masker) JSON(document []byte) []byte {
	snapshot := &Masker{patterns: m.currentPatterns()} // asks the source once, not for each string
	masked := make([]byte, 0, len(document))
	for {
		start := bytes.IndexByte(document, '"')
		if start < 0 {
			return append(masked, document...)
		}
		end := start + 1
		for ; document[end] != '"'; end++ {
			if document[end] == '\\' {
				end++
			}
		}
		literal := document[start : end+1]
		value := string(literal[1 : len(literal)-1])
		if plain := !strings.Contains(value, `\`) && utf8.ValidString(value); plain || json.Unmarshal(literal, &value) == nil {
			if hidden := snapshot.String(value); hidden != value {
				literal = jsonx.Bytes(hidden)
			}
		}
		masked = append(append(masked, document[:start]...), literal...)
		document = document[end+1:]
	}
}
