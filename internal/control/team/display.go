package team

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/credential"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/stringx"
)

// Plans end up in CI logs, and people put credentials into commands, URLs and any other free text. So a plan shows a text only
// if its field is listed here, and a new field is hidden until someone lists it.
var (
	// shownFields hold a name, a path, a digest or a choice among fixed values.
	shownFields = []string{
		"allow", "argument", "as", "assignee", "auth", "availability", "baseBranch", "catchUpPolicy", "clientSecret", "commit",
		"concurrencyPolicy", "connector", "credentialFields", "credentialPolicy", "cronExpression", "digest", "effect", "effort", "fallback",
		"homeMode", "hosts", "inboundAgent", "inboundProject", "issuePrefix", "key", "kind", "label", "model", "name", "network", "path",
		"period", "priority", "project", "projects", "provider", "read", "ref", "reportsTo", "risks", "role", "runnerLabels", "scopes",
		"signedBy", "sourcePath", "status", "testPaths", "timezone", "title", "tool", "toolPrefix", "transport", "version", "workingCopy",
		"write",
	}
	// locationFields may hold a URL, of which only the host is shown.
	locationFields = []string{"authorizationUrl", "baseUrl", "openapiUrl", "repository", "source", "tokenUrl", "url"}
)

const (
	hidden = "[hidden]"
	// maxShownBytes is the maximum length of a value that is displayed in a plan.
	maxShownBytes = 120
)

// displayValue formats a field's value for a plan. other is the value that it replaces, or that replaces it.
func displayValue(name string, field, other reflect.Value) string {
	if values, isValues := field.Interface().(*map[string]org.EnvValue); isValues && values != nil {
		return displayVariables(*values, *cmp.Or(other.Interface().(*map[string]org.EnvValue), values))
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(encoded(field)))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return hidden
	}
	value = hideFreeText(name, value)
	if value == hidden {
		return hidden
	}
	return stringx.Clip(jsonx.Encode(value), maxShownBytes)
}

// displayVariables lists the names whose values differ from those in others, with the key of a secret but never a plain text.
func displayVariables(values, others map[string]org.EnvValue) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch value := values[key]; {
		case value.Secret != "" && value != others[key]:
			parts = append(parts, key+": secret "+value.Secret)
		case value != others[key]:
			parts = append(parts, key+": "+hidden)
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// hideFreeText returns the decoded JSON value of the named field, with each text that a plan must not show replaced.
func hideFreeText(field string, value any) any {
	shown := slices.Contains(shownFields, field)
	switch value := value.(type) {
	case string:
		switch {
		case slices.Contains(locationFields, field):
			return hideLocation(value)
		case shown || value == "":
			return hideInMessage(value)
		}
		return hidden
	case []any:
		for i, item := range value {
			value[i] = hideFreeText(field, item)
		}
		if len(value) > 0 && value[0] == hidden && !shown {
			return hidden
		}
	case map[string]any:
		for key, item := range value {
			if shown {
				value[key] = hideFreeText(field, item)
			} else {
				value[key] = hideFreeText(key, item)
			}
		}
	}
	return value
}

var (
	// remoteLocation splits a URL, or git's USER@HOST:PATH, into its scheme, its host, the character after that, and the rest.
	remoteLocation = regexp.MustCompile(`(?s)^([\w+.-]+://)?(?:[^/?#]*@)?(\[[^\]]*\](?::\d+)?|[^/?#:]*(?::\d+\b)?)(.?)(.*)$`)
	// quotedLocation finds the same in a message, also in one that is encoded as JSON.
	quotedLocation = regexp.MustCompile(`([\w+.-]+://|[\w.-]+@[\w.-]+:)(\\u[0-9a-f]{4}|[^\s"\\])*[^\s"\\:;,.')]`)
)

// hideLocation leaves only the scheme and the host of a URL. A path on this machine and a package stay as they are.
func hideLocation(location string) string {
	if first, _, _ := strings.Cut(location, "/"); strings.Contains(first, ":") && first != "file:" && !release.IsPackage(first) {
		parts := remoteLocation.FindStringSubmatch(location)
		location = parts[1] + parts[2] + parts[3]
		if parts[4] != "" {
			location += hidden
		}
	}
	return credential.ReplaceVendorTokens(location, hidden)
}

// hideInMessage hides all but the host of each URL in a text, and any token of a known form.
func hideInMessage(message string) string {
	return credential.ReplaceVendorTokens(quotedLocation.ReplaceAllStringFunc(message, hideLocation), hidden)
}

// hideInError applies hideInMessage to a refusal, which may quote a source that git or a service could not reach.
func hideInError(err error) error {
	refusal, isRefusal := errors.AsType[*fault.Error](err)
	if !isRefusal {
		return err
	}
	safe := *refusal
	safe.Message, safe.Details = hideInMessage(safe.Message), json.RawMessage(hideInMessage(string(safe.Details)))
	return &safe
}

// displayLock returns a lock's text with its sources hidden as a plan hides them. It is for a dry run, which writes no lock.
func displayLock(lock teamfile.Lock) (string, error) {
	lock.Skills = mapSlice(lock.Skills, hideSource)
	lock.Connectors = mapSlice(lock.Connectors, hideSource)
	lock.Dependencies = mapSlice(lock.Dependencies, func(d teamfile.LockedDependencies) teamfile.LockedDependencies {
		d.Packages = hideInMessage(d.Packages)
		return d
	})
	text, err := lock.Text()
	return string(text), err
}

func hideSource(entry teamfile.Locked) teamfile.Locked {
	entry.Source = hideLocation(entry.Source)
	return entry
}
