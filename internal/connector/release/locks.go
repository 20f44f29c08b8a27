package release

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/jsonx"
)

// Locks holds the lock of each part that comes from a registry, by the part's Package. With them, another machine installs the same
// packages. Each is text with a line for each package.
type Locks map[string]string

// Locks returns the locks of a release.
func (h *Host) Locks(ctx context.Context, r Release) (Locks, error) {
	locks := Locks{}
	for _, part := range r.Parts {
		if part.Package == "" {
			continue
		}
		stored, err := h.Content.Read(ctx, part.Blob)
		if err != nil {
			return nil, err
		}
		locks[part.Package] = string(stored)
		if !part.isPython() {
			if locks[part.Package], err = portableNPMLock(stored); err != nil {
				return nil, err
			}
		}
	}
	return locks, nil
}

func (p Part) isPython() bool { return strings.HasPrefix(p.Package, pypiPrefix) }

// portableNPMLock leaves out the registry's address, so that each machine downloads from its own. The hashes decide what is accepted.
func portableNPMLock(lock []byte) (string, error) {
	var parsed struct {
		Packages map[string]map[string]json.RawMessage `json:"packages"`
	}
	if err := json.Unmarshal(lock, &parsed); err != nil {
		return "", err
	}
	var lines []string
	for _, at := range slices.Sorted(maps.Keys(parsed.Packages)) {
		fields := parsed.Packages[at]
		if strings.Contains(string(fields["resolved"]), "/-/") {
			delete(fields, "resolved")
		}
		delete(fields, "funding")
		delete(fields, "deprecated")
		lines = append(lines, jsonx.Encode(at)+":"+jsonx.Encode(fields))
	}
	return `{"name":"` + npmProjectName + `","lockfileVersion":3,"packages":{` + "\n" + strings.Join(lines, ",\n") + "\n}}\n", nil
}

// AtVersion returns a package's source with an exact version in place of its tag or range. Any other source is returned as it is.
func AtVersion(source, version string) string {
	if spec, isNPM := strings.CutPrefix(source, npmPrefix); isNPM && version != "" {
		if name, _, err := splitNPMSpec(spec); err == nil {
			return npmPrefix + name + "@" + version
		}
	}
	if spec, isPyPI := strings.CutPrefix(source, pypiPrefix); isPyPI && version != "" {
		if match := pypiSpec.FindStringSubmatch(spec); match != nil {
			return pypiPrefix + normalName(match[1]) + match[2] + "@" + version
		}
	}
	return source
}
