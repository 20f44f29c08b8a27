package release

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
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
	// Source is npm:NAME or pypi:NAME, with or without a version, or the absolute path of a folder, an archive, an MCP bundle or a program.
	Source string
	// Bin selects which of a package's programs to run, or what to start in a folder that has no manifest.
	Bin string
	// With are packages to install beside a Python package or a script.
	With []string
	// Locks fix the dependencies of the parts that they cover.
	Locks Locks
	// Digest, if set, is the digest that the release must have. Signature, if set, replaces the release's own signature.
	Digest, Signature string
	RequireSignature  bool
	Keys              []Key
	// Scripts lets npm packages run their install scripts, which are not sandboxed.
	Scripts bool
	// DryRun skips the install scripts. The result can be described, but must then be discarded.
	DryRun bool
	// Runtime returns the runtime to use for a requirement.
	Runtime func(Requirement) (Profile, error)
	// Accept is called before any of the release's code runs, and may refuse the release.
	Accept func(Release) error
}

// IsPackage reports whether a source names a published package.
func IsPackage(source string) bool {
	return strings.HasPrefix(source, npmPrefix) || strings.HasPrefix(source, pypiPrefix)
}

// Install builds a release in a staging folder, and moves it into place only if every step succeeds.
func (h *Host) Install(ctx context.Context, q Request) (Release, error) {
	return h.staged(q.ConnectorID, func(dir string) (r Release, err error) {
		var packages []npmTree
		switch spec, isNPM := strings.CutPrefix(q.Source, npmPrefix); {
		case isNPM:
			r, packages, err = h.stageNPM(ctx, dir, spec, q)
		case IsPackage(q.Source):
			r, err = h.stagePyPI(ctx, dir, strings.TrimPrefix(q.Source, pypiPrefix), q)
		case filepath.IsAbs(q.Source):
			r, packages, err = h.stageFiles(ctx, dir, q)
		default:
			err = fault.New(fault.Invalid,
				"source must be npm:NAME, pypi:NAME, or the absolute path of a folder, an archive, an .mcpb or a script on the server")
		}
		if err != nil {
			return r, err
		}
		r.Source, r.Bin, r.With = cmp.Or(r.Source, q.Source), q.Bin, q.With
		if err := q.Accept(r); err != nil {
			return r, err
		}
		profile, err := q.Runtime(r.Needs)
		if err != nil {
			return r, err
		}
		r.Scripts = q.Scripts && len(packages) > 0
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
	if err := installed.Needs.Fits(profile); err != nil && slices.ContainsFunc(installed.Parts, Part.isPython) {
		return Release{}, fault.New(fault.ConnectorRuntime, "its packages are for another runtime: %w; upgrade to its source again", err)
	}
	return h.staged(connectorID, func(dir string) (Release, error) {
		r := installed
		r.Parts = slices.Clone(r.Parts)
		var packages []npmTree
		for _, part := range r.Parts {
			restored, err := h.restore(ctx, dir, part, profile)
			if err != nil {
				return r, fault.New(fault.ConnectorRuntime, "cannot rebuild the release: %w; if that lasts, upgrade to its source again", err)
			}
			packages = append(packages, restored...)
		}
		if err := r.finish(ctx, dir, packages, profile); err != nil {
			return r, err
		}
		for i, part := range r.Parts {
			// A rebuilt part may differ from the original only if it is an npm package whose install scripts ran, since
			// scripts need not give reproducible output.
			if part.Tree != installed.Parts[i].Tree && (!r.Scripts || part.Package == "") {
				return r, fault.New(fault.ConnectorRuntime,
					"the rebuilt release differs from the installed one, so nothing was changed; upgrade to its source again")
			}
		}
		return r, nil
	})
}

func (h *Host) restore(ctx context.Context, dir string, part Part, profile Profile) ([]npmTree, error) {
	tree := filepath.Join(dir, part.Name)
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
	if part.isPython() {
		return nil, wheelTree{h, tree, profile}.install(ctx, string(lock))
	}
	t, err := h.npmTreeOf(dir, part)
	if err != nil {
		return nil, err
	}
	return []npmTree{t}, t.restore(ctx, lock)
}

// npmTreeOf prepares the folder of a part that came from npm. The main part is in place already.
func (h *Host) npmTreeOf(dir string, part Part) (npmTree, error) {
	if part.Name != nodeModulesPart {
		return h.newNPMTree(filepath.Join(dir, part.Name), part.Package)
	}
	d, err := describe(filepath.Join(dir, mainPart))
	if err != nil {
		return npmTree{}, err
	}
	return h.newProjectTree(dir, d.dependencies)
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
		if entry.Direct { // a zip archive may have lost the executable bit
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
