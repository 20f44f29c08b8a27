package skill

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// readPlugins reads the tree's marketplace. It reports the marketplace's problems only if report is true, since they do not
// concern an import of single skills.
func (s *scanResult) readPlugins(ctx context.Context, report bool) {
	var problems []string
	s.plugins, problems = readMarketplace(ctx, s.tree)
	s.pluginAt = map[string]*plugin{}
	for i, p := range s.plugins {
		if p.url != "" {
			continue
		}
		for _, folder := range p.folders {
			if !s.tree.Has(folder) {
				problems = append(problems, fmt.Sprintf("%s:%d: the plugin %.100q names %.200q, which the source does not have; correct the path",
					marketplaceFile, p.line, p.name, folder))
			} else if s.pluginAt[folder] == nil {
				s.pluginAt[folder] = &s.plugins[i]
			}
		}
	}
	if report {
		s.warnings = append(s.warnings, problems...)
	}
}

// pluginOf returns the plugin that a folder belongs to, or nil. A plugin that no marketplace lists is named after its folder.
func (s *scanResult) pluginOf(folder string) *plugin {
	p, known := s.pluginAt[folder]
	switch {
	case known:
		return p
	case s.tree.Has(path.Join(folder, pluginFile)):
		p = &plugin{name: s.folderName(folder), root: folder}
	case folder != ".":
		p = s.pluginOf(path.Dir(folder))
	}
	s.pluginAt[folder] = p
	return p
}

// foldersOfPlugin returns the folders of the marketplace's plugin with this name, if that is in the marketplace's own tree.
func (s *scanResult) foldersOfPlugin(name string) []string {
	if at := slices.IndexFunc(s.plugins, func(p plugin) bool { return p.name == name && p.url == "" }); at >= 0 {
		return s.plugins[at].folders
	}
	return nil
}

// addRemotePlugins adds the skills of a marketplace's plugins that are in other repositories: the one that the request names,
// or all of them if the marketplace has no skills of its own. Otherwise it only says how to get them, since a marketplace may
// list hundreds of other people's repositories.
func (s *scanResult) addRemotePlugins(ctx context.Context, actor control.Actor, in ImportRequest, tempDir string) error {
	remote := slices.DeleteFunc(slices.Clone(s.plugins), func(p plugin) bool { return p.url == "" || in.name != "" && p.name != in.name })
	if len(remote) == 0 || len(in.Paths) > 0 {
		return nil
	}
	if !s.empty {
		s.warnOfRemotePlugins(remote)
		return nil
	}
	s.empty, s.failures = false, nil
	for _, p := range remote {
		err := s.addRemotePlugin(ctx, actor, p, in.As, tempDir)
		if err != nil && (ctx.Err() != nil || fault.Is(err, fault.Internal)) {
			return err
		} else if err != nil {
			s.fail("%s:%d: the plugin %.100q: %v", marketplaceFile, p.line, p.name, err)
		}
	}
	return nil
}

// warnOfRemotePlugins gives one warning, however many plugins there are.
func (s *scanResult) warnOfRemotePlugins(remote []plugin) {
	p := remote[0]
	if len(remote) > 1 {
		s.warn("%s: %d plugins, such as %.100q, are in other repositories; to import one, run: belay skill add OWNER/REPO@PLUGIN, "+
			"or name its repository", marketplaceFile, len(remote), p.name)
		return
	}
	address := p.url
	if p.root != "." {
		address += " --path " + p.root
	}
	if p.ref != "" {
		address += " --ref " + p.ref
	}
	s.warn("%s:%d: the plugin %.100q is in another repository; to import it, run: belay skill add %s",
		marketplaceFile, p.line, p.name, strings.TrimSpace(source.WithoutCredentials(address)))
}

func (s *scanResult) addRemotePlugin(ctx context.Context, actor control.Actor, p plugin, as, tempDir string) error {
	origin := Origin{Source: p.url, Ref: p.ref}
	tree, err := origin.open(ctx, actor, tempDir)
	if err != nil {
		return err
	}
	s.opened = append(s.opened, tree)
	found, err := ImportRequest{As: as, Paths: p.folders}.scanOpenTree(ctx, tree, origin)
	if err != nil {
		return err
	}
	if found.empty {
		s.warn("%s:%d: the plugin %.100q has no skills", marketplaceFile, p.line, p.name)
		return nil
	}
	for _, c := range found.skills {
		c.plugin = p.name
	}
	s.skills = append(s.skills, found.skills...)
	for _, warning := range found.warnings {
		s.warn("%s: %s", p.name, warning)
	}
	for _, failure := range found.failures {
		s.fail("%s: %w", p.name, failure)
	}
	return nil
}
