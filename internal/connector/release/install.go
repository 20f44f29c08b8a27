package release

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Request is a release to install.
type Request struct {
	ConnectorID string
	// Source is npm:NAME@VERSION, or the absolute path of a folder, an archive or an MCP bundle.
	Source string
	// Bin chooses among an npm package's programs.
	Bin string
	// Digest, if set, is the digest that the release must have. Signature, if set, replaces the release's own signature.
	Digest, Signature string
	RequireSignature  bool
	Keys              []Key
	// Scripts lets npm packages run their install scripts, which are not sandboxed.
	Scripts bool
	// DryRun skips the install scripts. The result can be described, but must then be discarded.
	DryRun bool
	// Accept is called before any of the release's code runs. It returns the runtime to use, or an error to refuse the release.
	Accept func(Release) (Profile, error)
}

// IsPackage reports whether a source names a published package.
func IsPackage(source string) bool { return strings.HasPrefix(source, npmPrefix) }

// Install stages a release, and moves it into place only if all of it is good.
func (h *Host) Install(ctx context.Context, q Request) (Release, error) {
	return h.staged(q.ConnectorID, func(dir string) (r Release, err error) {
		var packages []npmTree
		switch spec, isNPM := strings.CutPrefix(q.Source, npmPrefix); {
		case isNPM:
			r, packages, err = h.stageNPM(ctx, dir, spec, q)
		case filepath.IsAbs(q.Source):
			r, packages, err = h.stageFiles(ctx, dir, q)
		default:
			err = fault.New(fault.Invalid, "source must be npm:NAME@VERSION, or the absolute path of a folder, an archive or an .mcpb on the server")
		}
		if err != nil {
			return r, err
		}
		profile, err := q.Accept(r)
		if err != nil {
			return r, err
		}
		r.Source, r.Scripts = q.Source, q.Scripts && len(packages) > 0
		if r.Scripts {
			r.Needs.ABI = profile.ABI // native addons that the scripts build work only with this ABI
		}
		if q.DryRun {
			packages = nil
		}
		return r, r.finish(ctx, dir, packages, profile)
	})
}

// Repair rebuilds a release in a new folder, from its stored blobs.
func (h *Host) Repair(ctx context.Context, connectorID string, installed Release, profile Profile) (Release, error) {
	if err := installed.Needs.Fits(profile); err != nil && installed.Scripts {
		return Release{}, fault.New(fault.ConnectorRuntime,
			"its scripts would build for another runtime: %w; upgrade to its source again, with --allow-scripts", err)
	}
	return h.staged(connectorID, func(dir string) (Release, error) {
		r := installed
		r.Parts = slices.Clone(r.Parts)
		var packages []npmTree
		for _, part := range r.Parts {
			restored, err := h.restore(ctx, filepath.Join(dir, part.Name), part)
			if err != nil {
				return r, fault.New(fault.ConnectorRuntime, "cannot rebuild the release: %w; if that lasts, upgrade to its source again", err)
			}
			packages = append(packages, restored...)
		}
		if err := r.finish(ctx, dir, packages, profile); err != nil {
			return r, err
		}
		for i, part := range r.Parts {
			// Only a package whose install scripts ran may differ, since those need not be reproducible.
			if part.Tree != installed.Parts[i].Tree && (!r.Scripts || part.Package == "") {
				return r, fault.New(fault.ConnectorRuntime,
					"the rebuilt release differs from the installed one, so nothing was changed; upgrade to its source again")
			}
		}
		return r, nil
	})
}

func (h *Host) restore(ctx context.Context, tree string, part Part) ([]npmTree, error) {
	if part.Package == "" {
		packed, err := h.Content.Open(ctx, part.Blob)
		if err != nil {
			return nil, err
		}
		defer packed.Close()
		return nil, unpack(ctx, packed, tree)
	}
	lock, err := h.Content.Read(ctx, part.Blob)
	if err != nil {
		return nil, err
	}
	t, err := h.newNPMTree(tree, part.Package)
	if err != nil {
		return nil, err
	}
	return []npmTree{t}, t.restore(ctx, lock)
}

// staged calls build with an empty staging folder, and renames that to the release's folder if build succeeds.
func (h *Host) staged(connectorID string, build func(dir string) (Release, error)) (Release, error) {
	if !idPattern.MatchString(connectorID) {
		return Release{}, fault.New(fault.Invalid, "a connector's id must be %s", idRule)
	}
	id := strings.ToLower(rand.Text())
	dir := filepath.Join(h.stagingDir(), id)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Release{}, fmt.Errorf("make room for a release: %w", err)
	}
	defer func() { _ = proc.RemoveTree(dir) }() // Sweep removes whatever this cannot
	r, err := build(dir)
	if err != nil {
		return Release{}, err
	}
	r.ID, r.HostID = id, h.ID
	final := h.releaseDir(connectorID, id)
	if err := os.MkdirAll(filepath.Dir(final), 0o700); err != nil {
		return Release{}, err
	}
	return r, os.Rename(dir, final)
}

// finish runs the install scripts, if they are allowed, and writes each part's receipt.
func (r *Release) finish(ctx context.Context, dir string, packages []npmTree, profile Profile) error {
	for _, t := range packages {
		if r.Scripts {
			if err := t.runScripts(ctx, profile); err != nil {
				return err
			}
		}
	}
	for _, entry := range r.entries() {
		if entry.Direct { // a zip may have lost the mode
			if err := os.Chmod(filepath.Join(dir, entry.Part, entry.Path), 0o500); err != nil {
				return err
			}
		}
	}
	for i := range r.Parts {
		if err := seal(dir, r.Digest, &r.Parts[i]); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) stageNPM(ctx context.Context, dir, spec string, q Request) (r Release, _ []npmTree, err error) {
	r.MCP = &Entry{}
	staged, err := h.stagePackage(ctx, filepath.Join(dir, mainPart), spec, q.Bin, r.MCP)
	if err != nil {
		return r, nil, err
	}
	r.Key, r.Version, r.Description, r.Needs = keyOf(staged.name), staged.version, staged.Description, staged.needs()
	r.Bin, r.Digest, r.Parts = q.Bin, staged.digest, []Part{staged.part}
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
func (h *Host) stagePackage(ctx context.Context, tree, spec, bin string, entry *Entry) (s stagedPackage, err error) {
	if s.npmTree, err = h.newNPMTree(tree, spec); err != nil {
		return s, err
	}
	var lock []byte
	if lock, s.digest, err = s.resolve(ctx); err != nil {
		return s, err
	}
	if s.npmPackage, err = s.read(); err != nil {
		return s, err
	}
	if err := s.setEntry(entry, s.npmPackage, bin); err != nil {
		return s, err
	}
	s.part = Part{Name: entry.Part, Package: spec}
	s.part.Blob, err = h.Content.AddBytes(ctx, lock)
	return s, err
}

// stageFiles stages a folder or an archive. It reads the source only once, so the same bytes are hashed, stored and installed.
func (h *Host) stageFiles(ctx context.Context, dir string, q Request) (r Release, packages []npmTree, err error) {
	opened, files, err := openFiles(ctx, q.Source, dir)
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
		staged, err := h.stagePackage(ctx, filepath.Join(dir, cliPart), d.cliPackage, d.cliBin, r.CLI)
		if err != nil {
			return r, nil, err
		}
		r.Parts, packages = append(r.Parts, staged.part), []npmTree{staged.npmTree}
	}
	r.Parts[0].Blob, _, err = h.Content.Add(ctx, whole())
	return r, packages, err
}
