package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// inputs are the documents and attachments, as files that the agent can read and cannot change.
type inputs struct {
	dir string
	// files are those that arrived.
	files []wire.Input
	// recordImages notes which pictures the thread has been shown. imagesFor sets it.
	recordImages func()
}

var errDamagedInput = errors.New("the server's copy is damaged")

// layOutInputs downloads the run's inputs into the run's own folder, which is outside the workspace and so is never committed. It
// opens them to the agent. A file that the server no longer has is named to the agent and on the run, which goes on without it.
func (r *run) layOutInputs() error {
	if len(r.start.Inputs) == 0 {
		return nil
	}
	dir := filepath.Join(r.folders.lock.Name(), "inputs")
	if err := makeAll(dir); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var missing []string
	for _, input := range r.start.Inputs {
		switch err := r.downloadInput(root, input); {
		case err == nil:
			r.inputs.files = append(r.inputs.files, input)
		case fault.Is(err, fault.NotFound) || errors.Is(err, errDamagedInput):
			r.status(fmt.Sprintf("going on without %s: %v", input.Path, err))
			missing = append(missing, input.Path)
			if err := root.Remove(input.Path); err != nil {
				return err
			}
		default:
			return fmt.Errorf("%s: %w", input.Path, err)
		}
	}
	r.inputs.dir, r.inputs.recordImages = dir, func() {}
	r.cleanUps = append(r.cleanUps, func() { r.inputs.recordImages() })
	r.sandbox = *r.sandbox.With([]string{dir}, nil)
	r.env = append(r.env, "BELAY_INPUTS="+dir)
	r.notes = append(r.notes, "In this run, $BELAY_INPUTS is "+dir)
	if len(missing) > 0 {
		r.notes = append(r.notes, "These files could not be fetched. Say so if you need them:\n\n"+stringx.Fence(strings.Join(missing, "\n")))
	}
	return nil
}

func (r *run) downloadInput(root *os.Root, input wire.Input) error {
	if err := root.MkdirAll(path.Dir(input.Path), 0o700); err != nil {
		return err
	}
	to, err := root.OpenFile(input.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	from := &fetcher{ctx: r.ctx, hub: r.hub, next: wire.Fetch{Lease: r.start.Lease, Input: input.Path}}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(to, hash), io.LimitReader(from, input.Size))
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != input.SHA256 {
		return errDamagedInput
	}
	return nil
}
