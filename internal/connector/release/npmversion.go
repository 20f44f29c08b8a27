package release

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/belay/belay/internal/fault"
)

var npmSpec = regexp.MustCompile(`^((?:@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*)(?:@([\w^~<>=*][\w.^~<>=|*+ -]*))?$`)

// splitNPMSpec splits a package of the registry from its version, tag or range, which is latest by default.
func splitNPMSpec(spec string) (name, version string, err error) {
	match := npmSpec.FindStringSubmatch(spec)
	if match == nil {
		return "", "", fault.New(fault.Invalid, "%.200q is not a package of npm's registry; write npm:NAME, or npm:NAME@1.2.3", spec)
	}
	return match[1], cmp.Or(match[2], "latest"), nil
}

// pinNPM returns NAME@VERSION with the exact version that a tag or a range means today.
func (h *Host) pinNPM(ctx context.Context, dir, spec string) (string, error) {
	name, version, err := splitNPMSpec(spec)
	if _, inexact := semver.StrictNewVersion(version); err != nil || inexact == nil {
		return spec, err
	}
	var out bytes.Buffer
	t := npmTree{host: h, dir: dir, name: name, version: version}
	if err := t.command(ctx, nil, &out, "view", name+"@"+version, "version", "--json"); err != nil {
		return "", err
	}
	// npm prints one version as a string, and several as an array.
	versions := make([]*semver.Version, 1)
	if json.Unmarshal(out.Bytes(), &versions[0]) != nil && json.Unmarshal(out.Bytes(), &versions) != nil ||
		len(versions) == 0 || slices.Contains(versions, nil) {
		return "", fault.New(fault.Invalid, "npm finds no version of %s; see what `npm view %[1]s` says", spec)
	}
	return name + "@" + slices.MaxFunc(versions, (*semver.Version).Compare).Original(), nil
}
