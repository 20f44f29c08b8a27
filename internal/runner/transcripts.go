package runner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/mask"
)

// scrubTranscripts masks the secrets in a provider's transcripts. It removes every other file,
// since a provider may load some as settings or memories, and the agent could have written them.
func scrubTranscripts(dir string, masker *mask.Masker) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir():
			return err
		case entry.Type().IsRegular() && filepath.Ext(path) == ".jsonl":
			return maskFile(root, path, masker)
		}
		return root.RemoveAll(path)
	})
}

func maskFile(root *os.Root, path string, masker *mask.Masker) error {
	file, err := root.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Most files contain no secret, so scan first and rewrite only if needed.
	search := masker.Stream()
	if err := copyMasked(io.Discard, file, search); err != nil || !search.Found() {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	draft := path + ".masked"
	_ = root.RemoveAll(draft) // if this fails, OpenFile reports the error
	masked, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(copyMasked(masked, file, masker.Stream()), masked.Close()); err != nil {
		return err
	}
	return root.Rename(draft, path)
}

func copyMasked(to io.Writer, from io.Reader, stream *mask.Stream) error {
	for piece := make([]byte, 64<<10); ; {
		n, readErr := from.Read(piece)
		if _, err := to.Write(stream.Next(piece[:n])); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			_, err := to.Write(stream.Flush())
			return err
		} else if readErr != nil {
			return readErr
		}
	}
}
