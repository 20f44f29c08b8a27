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

const concurrentLooks = 8

func lockedConnector(want teamfile.Connector, is install.Installed) teamfile.Locked {
	return teamfile.Locked{Name: want.Name, Source: want.Source, Version: is.Version, Digest: is.Digest}
}

func (p *plan) planConnectors(ctx context.Context) error {
	nameOf := func(c install.Connector) string { return c.Name }
	haves, left := pair(each(p.doc.Connectors, func(e teamfile.Connector) string { return e.Name }), p.live.connectors, nameOf)
	leave(p, "connector", left, nameOf)
	p.staged = map[string]*install.Staged{}
	for i, have := range haves {
		want, at := p.doc.Connectors[i], teamfile.At("connectors", i)
		// A release that the lock does not have must not get as far as its install scripts.
		if locked := teamfile.Find(p.lock.Connectors, want.Name); locked.Name == "" || locked.Source != want.Source {
			if err := p.refuseDrift([]string{"connector " + want.Name + ": its source is not in the lock"}); err != nil {
				return err
			}
		} else if p.in.Locked || release.IsPackage(want.Source) {
			want.Digest = cmp.Or(want.Digest, locked.Digest)
		}
		want.RequireSignature = want.RequireSignature || have.RequireSignature // a signed release turns it on unasked
		staged, err := p.stage(ctx, want, have.ID)
		if err != nil {
			return p.doc.Locate(at, "connector "+want.Name, err)
		}
		next := staged.Connector()
		p.ids[reference{"connector", want.Name}] = next.ID
		p.resolved.Connectors = append(p.resolved.Connectors, lockedConnector(want, next.Installed))
		_, found := differ(have.Installed, next.Installed)
		if staged.Replaces() && len(found) == 0 {
			found.compare("bin or runtime", "", cmp.Or(want.Bin, want.Runtime, "the default"))
		}
		found.compare("permissions", listInWords(have.Permissions), listInWords(next.Permissions))
		_, options := differ(have.Options, next.Options)
		if p.change(have.ID == "", "connector", want.Name, append(found, options...)) {
			p.staged[want.Name], p.finishers = staged, append(p.finishers, staged.Finish)
			p.step(at, "connector "+want.Name, staged.Commit)
		}
	}
	return nil
}

// stage lays a folder's files out for the installer, which reads them once.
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
	}, want.Folder, p.in.DryRun)
}

func (p *plan) planConnections(ctx context.Context) error {
	keys := each(p.doc.Connections, func(e teamfile.Connection) string { return org.NameKey(e.Name) })
	haves, left := pair(keys, p.live.connections, func(c liveConnection) string { return org.NameKey(c.entry.Name) })
	leave(p, "connection", left, func(c liveConnection) string { return c.entry.Name })
	for i, have := range haves {
		want, at := p.doc.Connections[i], teamfile.At("connections", i)
		prepared, err := p.prepareConnection(ctx, want, have)
		if err != nil {
			return p.doc.Locate(at, "connection "+want.Name, err)
		}
		if prepared == nil {
			continue
		}
		if p.finishers = append(p.finishers, prepared.Finish); p.looksAt(want, have) {
			p.toLookAt = append(p.toLookAt, prepared)
		}
		p.step(at, "connection "+want.Name, func(ctx context.Context, tx *store.Tx) error {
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

// looksAt reports whether a connection's service is called. A dry run calls it only for tools that it must compare with the lock.
func (p *plan) looksAt(want teamfile.Connection, have liveConnection) bool {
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

// prepareConnection is nil for a connection that is as the file wants it.
func (p *plan) prepareConnection(ctx context.Context, want teamfile.Connection, have liveConnection) (*connection.Prepared, error) {
	if have.id != "" && (have.entry.Transport != want.Transport || have.entry.Connector != want.Connector) {
		return nil, fault.New(fault.Conflict,
			"transport and connector cannot change; give it another name, or first run `belay connection rm %s`", have.id)
	}
	// What a person switched off stays off.
	want.Status, want.Enabled = cmp.Or(want.Status, have.entry.Status), cmp.Or(want.Enabled, have.entry.Enabled)
	defaults := connectionDefaults(want.Transport)
	patch, found := differ(withDefaults(have.entry, defaults), withDefaults(want, defaults), "openapiFile")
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
	if !p.change(have.id == "", "connection", want.Name, found) {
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

func (p *plan) look(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(concurrentLooks)
	for _, prepared := range p.toLookAt {
		group.Go(func() error {
			prepared.Probe(ctx)
			return nil
		})
	}
	_ = group.Wait() // a service's failure is its connection's health
}
