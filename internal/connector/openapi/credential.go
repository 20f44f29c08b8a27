package openapi

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// apiKey is a credential that the document's security schemes put in the query or in a cookie.
type apiKey struct {
	name  string
	place place
}

var credentialName = regexp.MustCompile(`(?i)^((access|auth|api|oauth)[_-]?)?token$|^api[_-]?key$`)

// assignCredentials hides the inputs that the connection gives.
func (r *reader) assignCredentials(operations []*Operation) {
	keys, shared := r.apiKeys(), sharedCredential(operations)
	for _, op := range operations {
		op.keys = keys
		for _, in := range op.inputs {
			switch {
			case in.place == inPath, in.place == inBody, in.name == contentTypeHeader:
			case in.place == inHeader && r.sets(in.name), in.place == inQuery && op.base.Query().Has(in.name),
				slices.Contains(keys, apiKey{in.name, in.place}):
				in.hidden, in.required = true, false
			case in.name == shared && r.headerFor(shared) != "":
				in.hidden, in.required = true, false
				// A token stays out of URLs, unless the connection gives it by that name.
				if in.place != inQuery || r.sets(shared) {
					in.credential = r.headerFor(shared)
				}
			}
		}
		if op.body != nil && op.body.fields[shared] != nil && r.headerFor(shared) != "" {
			r.hideBodyField(op, shared, r.headerFor(shared))
		}
	}
}

// sharedCredential returns the name of a parameter such as token, if most operations take it. A document like that declares its
// credential as a parameter. Where only a few take one, it is their data.
func sharedCredential(operations []*Operation) string {
	counts := map[string]int{}
	for _, op := range operations {
		names := map[string]bool{}
		for _, in := range op.inputs {
			names[in.name] = in.place != inPath
		}
		if op.body != nil && op.body.encoding.isForm() {
			for name := range op.body.fields {
				names[name] = true
			}
		}
		for name, counted := range names {
			if counted && credentialName.MatchString(name) {
				counts[name]++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if 2*counts[name] > len(operations) {
			return name
		}
	}
	return ""
}

func (r *reader) sets(header string) bool {
	return slices.ContainsFunc(r.connection.Headers, func(name string) bool { return strings.EqualFold(name, header) })
}

// headerFor returns the connection's header that holds a credential of this name.
func (r *reader) headerFor(name string) string {
	for _, header := range []string{name, "Authorization"} {
		if r.sets(header) {
			return header
		}
	}
	return ""
}

// apiKeys returns the keys that the connection has a header for.
func (r *reader) apiKeys() (keys []apiKey) {
	schemes := r.root.object("components").object("securitySchemes")
	if r.swagger {
		schemes = r.root.object("securityDefinitions")
	}
	var ofHeaders []string
	for _, name := range slices.Sorted(maps.Keys(schemes)) {
		scheme, _ := r.follow(schemes[name])
		switch key := (apiKey{scheme.text("name"), place(scheme.text("in"))}); {
		case scheme.text("type") != "apiKey" || !r.sets(key.name) || slices.Contains(keys, key):
		case key.place == inHeader:
			ofHeaders = append(ofHeaders, strings.ToLower(key.name))
		default:
			keys = append(keys, key)
		}
	}
	return slices.DeleteFunc(keys, func(key apiKey) bool { return slices.Contains(ofHeaders, strings.ToLower(key.name)) })
}

// credentialIn returns a header's value as a parameter takes it.
func credentialIn(header http.Header, name string) string {
	if name != "Authorization" {
		return header.Get(name)
	}
	if token, found := strings.CutPrefix(header.Get(name), "Bearer "); found {
		return token
	}
	return ""
}
