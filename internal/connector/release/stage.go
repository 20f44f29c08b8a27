package release

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

func (h *Host) stageNPM(ctx context.Context, dir, spec string, q Request) (r Release, _ []npmTree, err error) {
	if len(q.With) > 0 {
		return r, nil, errNoWith
	}
	r.MCP = &Entry{}
	staged, err := h.stagePackage(ctx, filepath.Join(dir, mainPart), spec, q.Bin, r.MCP, q.Locks)
	if err != nil {
		return r, nil, err
	}
	r.Key, r.Version, r.Description, r.Needs = keyOf(staged.name), staged.version, staged.Description, staged.needs()
	r.Source, r.Digest, r.Parts = npmPrefix+staged.part.Package, staged.digest, []Part{staged.part}
	r.SignedBy, err = q.admit(r.Digest, nil)
	return r, []npmTree{staged.npmTree}, err
}

type stagedPackage struct {
	npmTree
	npmPackage
	part   Part
	digest string
}

// stagePackage installs an npm package as one part, stores its lock file, and points entry at its executable.
func (h *Host) stagePackage(ctx context.Context, tree, spec, bin string, entry *Entry, locks Locks) (s stagedPackage, err error) {
	if spec, err = h.pinNPM(ctx, filepath.Dir(tree), spec); err != nil {
		return s, err
	}
	if s.npmTree, err = h.newNPMTree(tree, spec); err != nil {
		return s, err
	}
	s.part = Part{Name: filepath.Base(tree), Package: spec}
	locked, err := s.stage(ctx, &s.part, locks)
	if err != nil {
		return s, err
	}
	s.digest = digestOf([]byte(npmPrefix + spec + "\n" + locked["node_modules/"+s.name].Integrity))
	if s.npmPackage, err = s.read(); err != nil {
		return s, err
	}
	return s, s.setEntry(entry, s.npmPackage, bin)
}

var errNoWith = fault.New(fault.Invalid, "--with is for a Python package or a script; leave it out")

// openSource lists the files of a folder, an archive or a local program. The caller closes the tree.
func (h *Host) openSource(ctx context.Context, dir string, q Request) (*source.Tree, []source.File, error) {
	if program, found := h.findLocalProgram(q.Source, q.Bin); found {
		return program.open(ctx, q.With)
	}
	if len(q.With) > 0 {
		return nil, nil, errNoWith
	}
	return openFiles(ctx, q.Source, dir)
}

// stageFiles stages a folder or an archive. It reads the source only once, so the same bytes are hashed, stored and installed.
func (h *Host) stageFiles(ctx context.Context, dir string, q Request) (r Release, packages []npmTree, err error) {
	opened, files, err := h.openSource(ctx, dir, q)
	if err != nil {
		if _, missing := os.Stat(q.Source); missing != nil && strings.Contains(filepath.Base(q.Source), "@") {
			err = fault.New(fault.Invalid, "%w; for a package, write npm:NAME@VERSION", err)
		}
		return r, nil, err
	}
	defer opened.Close()
	packed, err := os.CreateTemp(h.stagingDir(), "packed-")
	if err != nil {
		return r, nil, err
	}
	defer os.Remove(packed.Name())
	defer packed.Close()
	digest, err := pack(files, packed)
	if err != nil {
		return r, nil, err
	}
	tree, whole := filepath.Join(dir, mainPart), func() io.Reader { return io.NewSectionReader(packed, 0, 1<<62) }
	if err := unpack(ctx, whole(), tree); err != nil {
		return r, nil, fmt.Errorf("unpack the release: %w", err)
	}
	signature, err := signatureOf(tree, q.Source)
	if err != nil {
		return r, nil, err
	}
	signer, err := q.admit(digest, signature)
	if err != nil {
		return r, nil, err
	}
	d, err := describe(tree)
	if err != nil {
		return r, nil, err
	}
	r = d.Release
	r.Digest, r.SignedBy, r.Parts = digest, signer, []Part{{Name: mainPart}}
	if err := h.CheckPermissions(r.Permissions); err != nil {
		return r, nil, err
	}
	for _, entry := range r.entries() {
		if entry != r.CLI || d.cliPackage == "" {
			if err := findEntry(entry, files); err != nil {
				return r, nil, err
			}
		}
	}
	if d.cliPackage != "" {
		staged, err := h.stagePackage(ctx, filepath.Join(dir, cliPart), d.cliPackage, d.cliBin, r.CLI, q.Locks)
		if err != nil {
			return r, nil, err
		}
		r.Parts, packages = append(r.Parts, staged.part), []npmTree{staged.npmTree}
	}
	needed, err := h.stageDependencies(ctx, dir, &r, d.dependencies, q)
	if err != nil {
		return r, nil, err
	}
	for entry, name := range d.programs {
		if entry.Module, err = findProgram(dir, name); err != nil {
			return r, nil, err
		}
	}
	r.Parts[0].Blob, _, err = h.Content.Add(ctx, whole())
	return r, append(packages, needed...), err
}
