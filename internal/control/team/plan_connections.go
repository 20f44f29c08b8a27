package team

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
)

const concurrentProbes = 8

func lockedConnector(want teamfile.Connector, is install.Installed) teamfile.Locked {
	return teamfile.Locked{Name: want.Name, Source: want.Source, Version: is.Version, Digest: is.Digest}
}

func (p *plan) planConnectors(ctx context.Context) error {
	nameOf := func(c install.Connector) string { return c.Name }
	haves, left := matchByKey(mapSlice(p.doc.Connectors, func(e teamfile.Connector) string { return e.Name }), p.live.connectors, nameOf)
	reportUnnamed(p, "connector", left, nameOf)
	p.staged = map[string]*install.Staged{}
	for i, have := range haves {
		want, at := p.doc.Connectors[i], teamfile.At("connectors", i)
		written := want
		// With --locked, refuse a source that is not in the lock now, before its install scripts can run.
		if locked := teamfile.Find(p.lock.Connectors, want.Name); locked.Name == "" || locked.Source != want.Source {
			if err := p.refuseDrift([]string{"connector " + want.Name + ": its source is not in the lock"}); err != nil {
				return err
			}
		} else if p.in.Locked || release.IsPackage(want.Source) {
			want.Digest = cmp.Or(want.Digest, locked.Digest)
			want.Source = release.AtVersion(want.Source, locked.Version)
		}
		want.RequireSignature = want.RequireSignature || have.RequireSignature // installing a signed release sets it automatically
		staged, err := p.stage(ctx, want, have.ID)
		if err != nil {
			return p.doc.Locate(at, "connector "+want.Name, err)
		}
		next := staged.Connector()
		p.ids[reference{"connector", want.Name}] = next.ID
		p.resolved.Connectors = append(p.resolved.Connectors, lockedConnector(written, next.Installed))
		if err := p.lockDependencies(ctx, want.Name, staged); err != nil {
			return err
		}
		_, found := diffFields(have.Installed, next.Installed)
		if staged.Replaces() && len(found) == 0 {
			found.compare("bin, runtime or dependencies", "", cmp.Or(want.Bin, want.Runtime, "as they resolve or are locked"))
		}
		found.compare("permissions", listInWords(have.Permissions), listInWords(next.Permissions))
		_, options := diffFields(have.Options, next.Options)
		if p.addChange(have.ID == "", "connector", want.Name, append(found, options...)) {
			p.staged[want.Name] = staged
			p.finishers = append(p.finishers, staged.Finish)
			p.addStep(at, "connector "+want.Name, staged.Commit)
		}
	}
	return nil
}

func (p *plan) lockDependencies(ctx context.Context, name string, staged *install.Staged) error {
	locks, err := staged.Locks(ctx)
	if p.in.Locked && len(locks) > 0 && len(p.lock.DependenciesOf(name)) == 0 {
		p.warn("connector %s: the lock does not cover its dependencies; apply once without --locked, and commit the lock", name)
	}
	p.resolved.AddDependencies(name, locks)
	return err
}

// stage stages a connector's release. If its files came with the request, it writes them to a temporary folder, which the
// installer does not need afterwards.
func (p *plan) stage(ctx context.Context, want teamfile.Connector, id string) (*install.Staged, error) {
	if want.Folder != "" && p.actor.Operator {
		dir, err := os.MkdirTemp(p.TempDir, "connector-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		root, err := os.OpenRoot(dir)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		files := p.in.Files.Under(want.Folder)
		if err := bundle.Check(files.Inputs()); err != nil {
			return nil, err
		}
		for _, file := range files {
			file.Path = path.Join(path.Base(want.Folder), file.Path)
			if err := teamfile.Put(root, file); err != nil {
				return nil, err
			}
		}
		want.Source = filepath.Join(dir, path.Base(want.Folder))
	}
	return p.Connectors.Stage(ctx, p.actor, p.company.ID, id, install.Draft{
		Name: want.Name, Origin: want.Origin, Options: want.Options,
	}, install.StageOptions{Label: want.Folder, DryRun: p.in.DryRun, Locks: p.lock.DependenciesOf(want.Name), Update: p.in.Update})
}

func (p *plan) planConnections(ctx context.Context) error {
	keys := mapSlice(p.doc.Connections, func(e teamfile.Connection) string { return org.NameKey(e.Name) })
	haves, left := matchByKey(keys, p.live.connections, func(c liveConnection) string { return org.NameKey(c.entry.Name) })
	reportUnnamed(p, "connection", left, func(c liveConnection) string { return c.entry.Name })
	for i, have := range haves {
		want, at := p.doc.Connections[i], teamfile.At("connections", i)
		prepared, err := p.prepareConnection(ctx, want, have)
		if err != nil {
			return p.doc.Locate(at, "connection "+want.Name, err)
		}
		if prepared == nil {
			continue
		}
		p.finishers = append(p.finishers, prepared.Finish)
		if p.shouldProbe(want, have) {
			p.toProbe = append(p.toProbe, prepared)
		}
		p.addStep(at, "connection "+want.Name, func(ctx context.Context, tx *store.Tx) error {
			made, err := prepared.Commit(ctx, tx)
			if made.InboundSecret != "" {
				p.result.ShownOnce = append(p.result.ShownOnce, SigningSecret{
					For: "connection " + made.Name, Path: "/api/connections/" + made.ID + "/inbound", Secret: made.InboundSecret,
				})
			}
			if made.HealthReason != nil {
				p.warn("connection %s: runs go without it until it is healthy: %s", made.Name, *made.HealthReason)
			}
			return err
		})
	}
	return nil
}

// shouldProbe reports whether to contact a connection's service. A real apply always does. A dry run does so only with
// --locked and for a new connection, whose tools it must compare with the lock.
func (p *plan) shouldProbe(want teamfile.Connection, have liveConnection) bool {
	if !p.in.DryRun || !p.in.Locked || have.id != "" {
		return !p.in.DryRun
	}
	if staged := p.staged[want.Connector]; staged != nil && staged.RunsScripts() {
		p.warn("connection %s: its tools were not compared with the lock, since a dry run does not run its connector's install scripts",
			want.Name)
		return false
	}
	return true
}

// prepareConnection prepares the creation or update of a connection. It returns nil if the connection already matches the file.
func (p *plan) prepareConnection(ctx context.Context, want teamfile.Connection, have liveConnection) (*connection.Prepared, error) {
	if have.id != "" && (have.entry.Transport != want.Transport || have.entry.Connector != want.Connector) {
		return nil, fault.New(fault.Conflict,
			"transport and connector cannot change; give it another name, or first run `belay connection rm %s`", have.id)
	}
	// If the file omits these fields, keep their current values, so that an apply does not re-enable what a person has disabled.
	want.Status, want.Enabled = cmp.Or(want.Status, have.entry.Status), cmp.Or(want.Enabled, have.entry.Enabled)
	defaults := connectionDefaults(want.Transport)
	patch, found := diffFields(withDefaults(have.entry, defaults), withDefaults(want, defaults), "openapiFile")
	var document, digest string
	if file, given := p.in.Files.Get(want.OpenAPIFile); given {
		document, digest = file.Content(), manifest.Digest([]byte(file.Content()))
	}
	if found.compare("openapiFile", short(have.openAPIDigest), short(digest)) {
		patch.OpenAPI = &document
	}
	if found.has("inboundAgent") {
		patch.InboundAgentID = p.idOf("agent", want.InboundAgent)
	}
	if found.has("inboundProject") {
		patch.InboundProjectID = p.idOf("project", want.InboundProject)
	}
	if !p.addChange(have.id == "", "connection", want.Name, found) {
		return nil, nil
	}
	if have.id != "" {
		if found.has("toolPrefix") || found.has("name") {
			p.warn("connection %s: its tools may get new names, which a grant or a rule that spells the old prefix does not match", want.Name)
		}
		return p.Access.PrepareChange(ctx, p.actor, have.id, connection.Patch{
			Name: ptr.NonZero(patch.Name), Fields: patch.Fields,
			NoOAuth: found.has("oauth") && want.OAuth == nil, NoToolPrefix: found.has("toolPrefix") && want.ToolPrefix == nil,
		})
	}
	var programs connection.Programs
	if staged := p.staged[want.Connector]; staged != nil {
		programs = staged
	}
	draft := connection.Draft{
		Name: want.Name, Transport: want.Transport, ConnectorID: p.ids[reference{"connector", want.Connector}], Fields: patch.Fields,
	}
	return p.Access.PrepareNew(ctx, p.actor, p.company.ID, draft, programs)
}

func (p *plan) probeConnections(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(concurrentProbes)
	for _, prepared := range p.toProbe {
		group.Go(func() error {
			prepared.Probe(ctx)
			return nil
		})
	}
	_ = group.Wait() // a failed probe is stored as the connection's health, and is not an error
}
