package skill

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control/skill/frontmatter"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/source"
)

const maxEntryBytes = 1 << 20

// candidate is a skill that has passed every check, and is not stored yet.
type candidate struct {
	key, name, description string
	warnings               []string

	// entry is the path of the skill's SKILL.md in the source, and snapshotEntry is its path in the stored snapshot.
	entry, snapshotEntry string
	entryDigest          string
	origin               Origin
	// plugin is the name of the plugin that holds the skill, if any.
	plugin string
	// inputs are the files of the skill's snapshot. If they are a whole tree, which other skills share, sharedTree is that tree.
	inputs     []bundle.Input
	sharedTree *source.Tree
	// generated is the SKILL.md that providers get in place of the original. It is empty if they can use the original.
	generated string
}

func (c *candidate) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// fileAt returns the regular file at a path of a tree.
func fileAt(ctx context.Context, tree *source.Tree, at string) (source.File, bool) {
	listing, _ := tree.List(ctx, at) // whatever is wrong with the path, there is no file
	return listing.File(at)
}

func readFile(file bundle.Input, limit int64) ([]byte, error) {
	if file.Size > limit {
		return nil, fault.New(fault.TooLarge, "%s: the file is past its limit of %d MiB; move details to files beside it", file.Path, limit>>20)
	}
	r, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, limit))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	return data, nil
}

func readEntry(entry bundle.Input, folderName string) (*candidate, *frontmatter.Document, error) {
	data, err := readFile(entry, maxEntryBytes)
	if err != nil {
		return nil, nil, err
	}
	document, err := frontmatter.Parse(data, folderName)
	if err != nil {
		return nil, nil, fmt.Errorf("%s:%w", entry.Path, err)
	}
	c := &candidate{
		key: document.Name, name: document.Name, description: document.Description, warnings: []string{},
		entry: entry.Path, snapshotEntry: entry.Path, entryDigest: manifest.Digest(data),
	}
	for _, warning := range document.Warnings {
		c.warn("%s:%v", entry.Path, warning)
	}
	return c, document, nil
}

var outsideReference = regexp.MustCompile("(?:^|[\\s(`'\"])((?:\\.\\./)+\\w[\\w./-]*\\w)")

// sameFiles reports whether two folders have identical files. An unreadable file makes them different.
func sameFiles(a, b []bundle.Input) bool {
	return slices.EqualFunc(a, b, func(x, y bundle.Input) bool {
		if x.Path != y.Path || x.Size != y.Size || x.Executable != y.Executable {
			return false
		}
		hash := hashOf(x)
		return hash != "" && hash == hashOf(y)
	})
}

func hashOf(input bundle.Input) string {
	r, err := input.Open()
	if err != nil {
		return ""
	}
	defer r.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, r); err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}

// readPackage validates a skill that is imported as a package. inputs are the skill's files, entry is its SKILL.md, and
// ownEntry is the path of that SKILL.md within inputs.
func readPackage(entry bundle.Input, folderName, ownEntry string, inputs []bundle.Input) (*candidate, error) {
	c, document, err := readEntry(entry, folderName)
	if err != nil {
		return nil, err
	}
	c.inputs, c.snapshotEntry = inputs, ownEntry
	if outside := outsideReference.FindStringSubmatch(document.Body); outside != nil {
		c.warnings = append(c.warnings, fmt.Sprintf("%s: it refers to %.200s, but a package holds only its own folder; "+
			"import it as repository if the agent needs that", entry.Path, outside[1]))
	}
	if text := document.Text(); manifest.Digest([]byte(text)) != c.entryDigest {
		c.generated = text
	}
	projected := slices.DeleteFunc(slices.Clone(inputs), func(input bundle.Input) bool { return input.Path == ownEntry })
	for _, files := range [][]bundle.Input{inputs, append(projected, bundle.Text(source.EntryName, document.Text()))} {
		if err := bundle.Check(files); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Path, err)
		}
	}
	return c, nil
}

func readRepositorySkill(entry bundle.Input, folderName string) (*candidate, error) {
	c, document, err := readEntry(entry, folderName)
	if err == nil {
		c.generated = document.Header + fmt.Sprintf(repositorySkillBody, path.Join(repositoryLink, entry.Path),
			path.Join(repositoryLink, path.Dir(entry.Path)), repositoryLink)
	}
	return c, err
}

// repositorySkillBody is the body of the SKILL.md that is generated for a repository skill. It directs the agent to the
// skill's original SKILL.md. The text is part of the bundle's digest, so changing it creates a new version of every
// repository skill at its next import.
const repositorySkillBody = `
This skill's instructions are in another file. Read it in full now, and follow it:

    %s

Relative paths in that file, such as those of its scripts and references, start from this folder:

    %s

Both paths above start from the folder of the file that you are reading. %s is the whole
repository that the skill came from, and is read-only.
`
