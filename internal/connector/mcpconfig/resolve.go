package mcpconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"

	"golang.org/x/mod/semver"
)

var exactVersion = regexp.MustCompile(`^\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// Resolve returns the exact version to install. For a tag or a range, it asks the user's npm for the newest matching version.
func (p Package) Resolve(ctx context.Context) (string, error) {
	if exactVersion.MatchString(p.Version) {
		return p.Version, nil
	}
	spec := p.Name + "@" + cmp.Or(p.Version, "latest")
	output, err := exec.CommandContext(ctx, "npm", "view", "--json", "--", spec, "version").Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("npm is not on PATH; install Node.js")
	}
	// npm prints one version as a string, and several as an array.
	versions := make([]string, 1)
	if err != nil || json.Unmarshal(output, &versions[0]) != nil && json.Unmarshal(output, &versions) != nil || len(versions) == 0 {
		return "", fmt.Errorf("npm finds no version of %s; see what `npm view %[1]s` says", spec)
	}
	return slices.MaxFunc(versions, func(a, b string) int { return semver.Compare("v"+a, "v"+b) }), nil
}
