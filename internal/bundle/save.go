package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/manifest"
)

// Sink stores bytes under their SHA-256. It stores nothing if the reader fails.
type Sink interface {
	Add(ctx context.Context, r io.Reader) (digest string, size int64, err error)
}

// saveWorkers is more than the number of cores, because a durable write mostly waits for the disk.
const saveWorkers = 16

// Save stores the inputs as a bundle. Bad paths and sizes past a limit are refused before any
// input is opened.
func Save(ctx context.Context, sink Sink, inputs []Input) (manifest.Bundle, error) {
	files, err := layoutOf(inputs)
	if err != nil {
		return manifest.Bundle{}, err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(saveWorkers)
	for i, input := range inputs {
		group.Go(func() (err error) {
			files[i].SHA256, err = saveFile(groupCtx, sink, input)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return manifest.Bundle{}, err
	}
	m, err := NewManifest(files)
	if err != nil {
		return manifest.Bundle{}, err
	}
	return SaveManifest(ctx, sink, m)
}

// Check returns the error that Save would give for the inputs' paths and sizes, without opening any.
func Check(inputs []Input) error {
	_, err := layoutOf(inputs)
	return err
}

func layoutOf(inputs []Input) ([]File, error) {
	files := make([]File, len(inputs))
	for i, input := range inputs {
		files[i] = File{Mode: ModeFile, Path: input.Path, Size: input.Size}
		if input.Executable {
			files[i].Mode = ModeExecutable
		}
	}
	_, err := checkLayout(files)
	return files, err
}

// SaveManifest stores a bundle whose files are in the sink already.
func SaveManifest(ctx context.Context, sink Sink, m *Manifest) (manifest.Bundle, error) {
	if _, _, err := sink.Add(ctx, bytes.NewReader(m.canonical())); err != nil {
		return manifest.Bundle{}, fmt.Errorf("store the manifest of bundle %s: %w", m.Digest, err)
	}
	return m.Ref(), nil
}

func saveFile(ctx context.Context, sink Sink, input Input) (digest string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	r, err := input.Open()
	if err != nil {
		return "", fmt.Errorf("open %q: %w", input.Path, err)
	}
	defer r.Close()
	digest, _, err = sink.Add(ctx, &exactReader{r: r, left: input.Size})
	if errors.Is(err, errWrongSize) {
		return "", changedWhileRead(input.Path)
	}
	if err != nil {
		return "", fmt.Errorf("store %q: %w", input.Path, err)
	}
	return digest, nil
}

var errWrongSize = errors.New("the content is not of its stated size")

// exactReader fails as soon as its source turns out longer or shorter than the declared size.
type exactReader struct {
	r    io.Reader
	left int64
}

func (e *exactReader) Read(p []byte) (int, error) {
	n, err := e.r.Read(p[:min(int64(len(p)), e.left+1)])
	e.left -= int64(n)
	if e.left < 0 || (e.left > 0 && errors.Is(err, io.EOF)) {
		return 0, errWrongSize
	}
	return n, err
}
