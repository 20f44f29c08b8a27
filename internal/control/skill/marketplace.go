package skill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/textfile"
)

const (
	pluginFolder    = ".claude-plugin"
	marketplaceFile = pluginFolder + "/marketplace.json"
	pluginFile      = pluginFolder + "/plugin.json"

	maxMarketplaceBytes = 16 << 20
)

// plugin is a usable entry of a Claude Code plugin marketplace.
type plugin struct {
	name string
	// line is where the entry starts in the marketplace's file.
	line int
	// url and ref are set if the plugin is in another repository.
	url, ref string
	// root is the plugin's folder in its repository, and folders are those that hold its skills.
	root    string
	folders []string
}

// pluginEntry is an entry as it is written. Source is a path or a pluginSource, and Skills is a path or a list of them.
type pluginEntry struct {
	Name   string          `json:"name"`
	Source json.RawMessage `json:"source"`
	Skills json.RawMessage `json:"skills"`
}

type pluginSource struct {
	Kind string `json:"source"`
	Repo string `json:"repo"`
	URL  string `json:"url"`
	Path string `json:"path"`
	Ref  string `json:"ref"`
	SHA  string `json:"sha"`
}

// readMarketplace returns the plugins of the marketplace at the top of a tree, if it has one. Each problem costs only the part
// that it names.
func readMarketplace(ctx context.Context, tree *source.Tree) (plugins []plugin, problems []string) {
	file, found := fileAt(ctx, tree, marketplaceFile)
	if !found {
		return nil, nil
	}
	data, err := readFile(file.Input, maxMarketplaceBytes)
	var text string
	if err == nil {
		text, err = textfile.Decode(marketplaceFile, data)
	}
	if err != nil {
		return nil, []string{err.Error()}
	}
	return parseMarketplace(text)
}

func parseMarketplace(text string) (plugins []plugin, problems []string) {
	var marketplace struct {
		Metadata struct {
			PluginRoot string `json:"pluginRoot"`
		} `json:"metadata"`
		Plugins []json.RawMessage `json:"plugins"`
	}
	if err := json.Unmarshal([]byte(text), &marketplace); err != nil {
		offset, cause := int64(0), err.Error()
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = syntax.Offset
		} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			offset, cause = mismatch.Offset, cmp.Or(mismatch.Field, "the file")+" cannot be a JSON "+mismatch.Value
		}
		line := 1 + strings.Count(text[:min(max(int(offset)-1, 0), len(text))], "\n")
		return nil, []string{fmt.Sprintf("%s:%d: %s, so no plugin was read from it; correct the JSON", marketplaceFile, line, cause)}
	}
	line := 1
	for _, written := range marketplace.Plugins {
		before, after, _ := strings.Cut(text, string(written))
		line += strings.Count(before, "\n")
		if p, err := parsePlugin(written, marketplace.Metadata.PluginRoot); err != nil {
			problems = append(problems, fmt.Sprintf("%s:%d: %v", marketplaceFile, line, err))
		} else {
			p.line = line
			plugins = append(plugins, p)
		}
		text, line = after, line+strings.Count(string(written), "\n")
	}
	return plugins, problems
}

func parsePlugin(written json.RawMessage, pluginRoot string) (plugin, error) {
	var entry pluginEntry
	if json.Unmarshal(written, &entry) != nil || entry.Name == "" {
		return plugin{}, errors.New(`this plugin has no name; write it as {"name": NAME, "source": PATH}`)
	}
	p := plugin{name: entry.Name}
	err := p.readSource(entry.Source, pluginRoot)
	if err == nil {
		err = p.readFolders(entry.Skills)
	}
	if err != nil {
		return p, fmt.Errorf("the plugin %.100q was not read: %w", p.name, err)
	}
	return p, nil
}

func (p *plugin) readSource(written json.RawMessage, pluginRoot string) (err error) {
	var from pluginSource
	switch {
	case json.Unmarshal(written, &from.Path) == nil && from.Path != "":
		if !strings.HasPrefix(from.Path, "./") && pluginRoot != "" {
			from.Path = path.Join(pluginRoot, from.Path)
		}
	case json.Unmarshal(written, &from) != nil || from.Kind == "":
		return errors.New("it has no source; give a path such as ./plugins/tidy, or a git repository")
	case from.Kind != "github" && from.Kind != "url" && from.Kind != "git-subdir":
		return fmt.Errorf("its source is of the kind %.40q, and not git; download it, and import its folder", from.Kind)
	default:
		// The file is someone else's, so it must not choose among this machine's files or use its ssh keys.
		p.url, p.ref = source.ParseAddress(cmp.Or(from.Repo, from.URL)).URL, cmp.Or(from.SHA, from.Ref)
		if !strings.HasPrefix(p.url, "https://") {
			return errors.New("its repository has no https address; import that repository by itself")
		}
	}
	p.root, err = source.CleanPath(cmp.Or(from.Path, "."))
	return err
}

// readFolders sets the folders of the plugin's skills. Plugins that share a repository's top folder have only the skills that
// they list. Any other has all that its own folder holds.
func (p *plugin) readFolders(written json.RawMessage) error {
	listed := make([]string, 1)
	if len(written) == 0 {
		listed = nil
	} else if json.Unmarshal(written, &listed[0]) != nil && json.Unmarshal(written, &listed) != nil {
		return errors.New("its skills are not paths; give a list such as [\"./skills/tidy\"]")
	}
	if p.root != "." || len(listed) == 0 {
		p.folders = []string{p.root}
		return nil
	}
	for _, folder := range listed {
		folder, err := source.CleanPath(cmp.Or(folder, "."))
		if err != nil {
			return err
		}
		if isEntry(folder) {
			folder = path.Dir(folder)
		}
		p.folders = append(p.folders, folder)
	}
	return nil
}
