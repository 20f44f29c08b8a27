package skill

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/source"
)

// resolveAddress reads a source as people paste it. It reaches a host only for an http or https address, which any importer may name.
func resolveAddress(ctx context.Context, actor control.Actor, location, tempDir string) (source.Address, error) {
	address, err := source.ParseAddress(strings.TrimSpace(location)).Resolve(ctx, tempDir, actor.Operator)
	if address.Path = strings.TrimSuffix(address.Path, "/marketplace.json"); path.Base(address.Path) == pluginFolder {
		address.Path = strings.TrimSuffix(strings.TrimSuffix(address.Path, pluginFolder), "/")
	}
	return address, err
}

// withAddress moves what the source's address says into the request's other fields. The request's own ref outranks the
// address's, and its paths start from the address's folder.
func (in ImportRequest) withAddress(address source.Address) ImportRequest {
	in.Source, in.Ref, in.name = address.URL, cmp.Or(strings.TrimSpace(in.Ref), address.Ref), address.Name
	if address.Path == "" {
		return in
	}
	if len(in.Paths)+len(in.Files) == 0 {
		in.Paths = []string{address.Path}
		return in
	}
	in.Paths, in.Files = slices.Clone(in.Paths), slices.Clone(in.Files)
	for i, at := range in.Paths {
		in.Paths[i] = below(address, at)
	}
	for i, file := range in.Files {
		in.Files[i].SourcePath = below(address, file.SourcePath)
	}
	return in
}

// below returns the path in the repository for a path that starts from the address's folder.
func below(address source.Address, at string) string {
	switch {
	case address.Path == "" || at == "":
		return cmp.Or(at, address.Path)
	case isEntry(address.Path):
		return path.Join(path.Dir(address.Path), at)
	default:
		return path.Join(address.Path, at)
	}
}
