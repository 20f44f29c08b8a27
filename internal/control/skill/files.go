package skill

import (
	"context"
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/textfile"
)

// File describes one file of a version.
type File struct {
	Path       string `json:"path"`
	Kind       string `json:"kind" enum:"skill,markdown,reference,script,asset,other"`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable"`
	SHA256     string `json:"sha256"`
}

// The values of File.Kind.
const (
	kindSkill     = "skill"
	kindMarkdown  = "markdown"
	kindReference = "reference"
	kindScript    = "script"
	kindAsset     = "asset"
	kindOther     = "other"
)

// The encodings of a file's content.
const (
	EncodingUTF8   = "utf8"
	EncodingBase64 = "base64"
)

// FileContent is a file with its bytes.
type FileContent struct {
	File
	Encoding string `json:"encoding" enum:"utf8,base64"`
	Content  string `json:"content"`
}

// View selects a version's files: those that an agent sees or, if Original is set, those that were imported.
type View struct {
	SkillID, Version string
	Original         bool
}

// Files lists a version's files, sorted by path. A request with no limit gets all the remaining files.
func (s *Service) Files(ctx context.Context, actor control.Actor, view View, p control.PageRequest) (page control.Page[File], err error) {
	files, err := s.filesIn(ctx, actor, view)
	if err != nil {
		return page, err
	}
	return PageFiles(files, p)
}

// PageFiles returns one page of a bundle's files.
func PageFiles(files []bundle.File, p control.PageRequest) (page control.Page[File], _ error) {
	// A bundle never changes, so an offset is a stable cursor.
	offset, err := p.Number(0)
	files = files[min(offset, int64(len(files))):]
	if p.Limit > 0 && p.Limit < len(files) {
		files, page.Next = files[:p.Limit], control.Cursor(control.NumberKey(offset+int64(p.Limit)))
	}
	page.Items = make([]File, len(files))
	for i, file := range files {
		page.Items[i] = describe(file)
	}
	return page, err
}

// ReadFile returns one of a version's files, with its content.
func (s *Service) ReadFile(ctx context.Context, actor control.Actor, view View, at string) (FileContent, error) {
	files, err := s.filesIn(ctx, actor, view)
	if err == nil {
		at, err = bundle.CleanPath(at)
	}
	if err != nil {
		return FileContent{}, err
	}
	file, found := bundle.FileAt(files, at)
	if !found {
		return FileContent{}, fault.New(fault.NotFound, "this version has no file %q; leave path out to list its files", at)
	}
	return s.ContentOf(ctx, file)
}

// ContentOf reads a stored file. It does no access check; that is up to the caller.
func (s *Service) ContentOf(ctx context.Context, file bundle.File) (FileContent, error) {
	data, err := s.Content.Read(ctx, file.SHA256)
	if textfile.IsText(data) {
		return FileContent{File: describe(file), Encoding: EncodingUTF8, Content: string(data)}, err
	}
	return FileContent{File: describe(file), Encoding: EncodingBase64, Content: base64.StdEncoding.EncodeToString(data)}, err
}

func (s *Service) filesIn(ctx context.Context, actor control.Actor, view View) ([]bundle.File, error) {
	_, content, err := s.loadVersion(ctx, actor, view.SkillID, view.Version)
	if err != nil {
		return nil, err
	}
	if view.Original {
		content = versionContent{Bundle: content.Snapshot}
	}
	return s.filesOf(ctx, content)
}

// filesOf lists what an agent finds in the skill's folder, sorted by path.
func (s *Service) filesOf(ctx context.Context, content versionContent) ([]bundle.File, error) {
	return s.PinnedFiles(ctx, manifest.Skill{Bundle: content.Bundle, Repository: content.repository()})
}

// PinnedFiles lists what an agent finds in a pinned skill's folder, sorted by path.
func (s *Service) PinnedFiles(ctx context.Context, pin manifest.Skill) ([]bundle.File, error) {
	own, err := bundle.Load(ctx, s.Content, pin.Bundle)
	if err != nil {
		return nil, err
	}
	if pin.Repository == nil {
		return own.Files, nil
	}
	tree, err := bundle.Load(ctx, s.Content, *pin.Repository)
	if err != nil {
		return nil, err
	}
	for i := range tree.Files {
		tree.Files[i].Path = repositoryLink + "/" + tree.Files[i].Path
	}
	files := append(tree.Files, own.Files...)
	slices.SortFunc(files, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func describe(file bundle.File) File {
	return File{Path: file.Path, Kind: kindOf(file), Size: file.Size, Executable: file.Mode == bundle.ModeExecutable, SHA256: file.SHA256}
}

var (
	kindByFolder    = map[string]string{"references": kindReference, "reference": kindReference, "scripts": kindScript, "assets": kindAsset}
	kindByExtension = map[string]string{
		".md": kindMarkdown, ".markdown": kindMarkdown, ".mdx": kindMarkdown,
		".sh": kindScript, ".bash": kindScript, ".ps1": kindScript, ".py": kindScript,
		".js": kindScript, ".mjs": kindScript, ".ts": kindScript, ".rb": kindScript,
		".png": kindAsset, ".jpg": kindAsset, ".jpeg": kindAsset, ".gif": kindAsset, ".svg": kindAsset,
		".webp": kindAsset, ".pdf": kindAsset, ".ttf": kindAsset, ".woff2": kindAsset,
	}
)

// kindOf classifies a file. Apart from a SKILL.md, it goes by the nearest enclosing folder that the Agent Skills
// specification names, then by the extension, then by the executable bit.
func kindOf(file bundle.File) string {
	if isEntry(file.Path) {
		return kindSkill
	}
	for _, folder := range slices.Backward(strings.Split(path.Dir(file.Path), "/")) {
		if kind := kindByFolder[folder]; kind != "" {
			return kind
		}
	}
	if kind := kindByExtension[strings.ToLower(path.Ext(file.Path))]; kind != "" {
		return kind
	}
	if file.Mode == bundle.ModeExecutable {
		return kindScript
	}
	return kindOther
}
