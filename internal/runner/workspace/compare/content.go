package compare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	maxComparedBytes = 256 << 20
	maxImageBytes    = 8 << 20
	// sniffedBytes is how much of a file is searched for a NUL, as git does.
	sniffedBytes       = 8000
	maxQuotedLineBytes = 500
)

// content is one version of a file. Of a binary or oversized one, text is only the start, unless it is an image.
type content struct {
	text      string
	size      int64
	binary    bool
	imageType string
}

// read returns the old and the new version of a file.
func (c Comparison) read(ctx context.Context, f file) (old, now content, err error) {
	var ids []string
	versions := map[string]content{}
	for _, isOld := range []bool{true, false} {
		if id, mode := f.side(isOld); mode == git.ModeSubmodule {
			versions[id] = content{text: "Subproject commit " + id + "\n"}
		} else if id != "" {
			ids = append(ids, id)
		}
	}
	err = c.repo.ReadObjects(ctx, ids, func(o git.Object, r io.Reader) (err error) {
		versions[o.ID], err = readContent(f.rawPath, o.Size, r)
		return err
	})
	for _, id := range ids {
		if _, found := versions[id]; !found && err == nil {
			err = fmt.Errorf("%s is no longer in the repository; open the changes again", f.Path)
		}
	}
	return versions[f.oldID], versions[f.id], err
}

func readContent(name string, size int64, r io.Reader) (content, error) {
	var text strings.Builder
	if _, err := io.CopyN(&text, r, min(size, sniffedBytes)); err != nil {
		return content{}, err
	}
	version := content{size: size, binary: strings.Contains(text.String(), "\x00")}
	if size <= maxImageBytes {
		version.imageType = imageType(name, text.String(), version.binary)
	}
	if version.imageType != "" || !version.binary && size <= maxComparedBytes {
		text.Grow(int(size) - text.Len())
		if _, err := io.Copy(&text, r); err != nil {
			return content{}, err
		}
	}
	version.text = text.String()
	return version, nil
}

// imageType returns the media type of an image, by the start of its content, and "" for anything else.
func imageType(name, start string, binary bool) string {
	sniffed := http.DetectContentType([]byte(start))
	switch {
	case binary && strings.HasPrefix(sniffed, "image/"):
		return sniffed
	case binary && len(start) > 12 && start[4:12] == "ftypavif":
		return "image/avif"
	case strings.EqualFold(path.Ext(name), ".svg") && strings.Contains(start, "<svg"):
		return "image/svg+xml"
	}
	return ""
}

func (c Comparison) readSide(ctx context.Context, f file, old bool) (content, error) {
	before, after, err := c.read(ctx, f)
	if old {
		return before, err
	}
	return after, err
}

func (c Comparison) image(ctx context.Context, at wire.FileSide) (*wire.DiffImage, error) {
	if at.File < 0 || at.File >= len(c.files) {
		return nil, errors.New("the diff has no such file")
	}
	version, err := c.readSide(ctx, c.files[at.File], at.Old)
	if err != nil {
		return nil, err
	}
	if version.imageType == "" {
		return nil, fmt.Errorf("that version of %s is not an image of up to 8 MiB", c.files[at.File].Path)
	}
	return &wire.DiffImage{MediaType: version.imageType, Content: []byte(version.text)}, nil
}

// quote returns some lines, and the id of the blob that they are in. Line 0 stands for the whole file, and quotes nothing.
func (c Comparison) quote(ctx context.Context, r wire.LineRange) (blob, quote string, err error) {
	f, found := c.find(r.Path)
	if !found {
		return "", "", fmt.Errorf("%s is not among the changed files", r.Path)
	}
	blob, _ = f.side(r.Old)
	if r.Last == 0 {
		return blob, "", nil
	}
	version, err := c.readSide(ctx, f, r.Old)
	if err != nil {
		return "", "", err
	}
	var quoted []string
	number := 0
	for line := range strings.Lines(version.text) {
		if number++; number >= r.First {
			quoted = append(quoted, escapeText(stringx.Clip(strings.TrimRight(line, "\r\n"), maxQuotedLineBytes)))
		}
		if number == r.Last && !version.binary {
			return blob, strings.Join(quoted, "\n"), nil
		}
	}
	return "", "", fmt.Errorf("that version of %s has no line %d", f.Path, r.Last)
}
