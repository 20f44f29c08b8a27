package workspace

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace/clone"
)

const (
	// stepLimit bounds a step, which may run hooks and filters that the agent configured.
	stepLimit = clone.HookLimit + 10*time.Minute

	maxReportBytes = 16 << 20
)

// Confinement is the sandbox and environment in which a step or a shell command runs.
type Confinement struct {
	// Sandbox allows the system files that git needs. runStep adds the paths of the clone and the mirror.
	Sandbox proc.Sandbox
	TempDir string
	// Env is for commit hooks. Without it a step gets only PATH.
	Env []string
	// Locks are held until the step's processes are gone.
	Locks []*os.File
}

// runStep runs a step of package clone in dir, inside the sandbox, and stores the commits that it exports in the mirror.
func (m *mirror) runStep(ctx context.Context, in Confinement, dir string, request clone.Request) (report clone.Report, err error) {
	input, err := json.Marshal(request)
	if err != nil {
		return report, err
	}
	self, err := os.Executable()
	if err != nil {
		return report, err
	}
	// The output file is unlinked right away, so the agent cannot replace it.
	output, err := os.CreateTemp(filepath.Dir(m.Dir), ".step-")
	if err != nil {
		return report, err
	}
	defer output.Close()
	if err := os.Remove(output.Name()); err != nil {
		return report, err
	}
	readable := []string{self}
	if !request.Sealed || request.Step == clone.Create {
		readable = append(readable, m.Dir)
	}
	sandbox, stderr := in.Sandbox.With(readable, []string{dir, os.DevNull}), &proc.Tail{}
	sandbox.Temp = in.TempDir
	err = proc.Run(ctx, proc.Spec{
		Argv: []string{self, clone.Argument}, Dir: dir,
		Env:   append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + in.TempDir, "HOME=" + in.TempDir}, in.Env...),
		Stdin: bytes.NewReader(input), Stdout: output, Stderr: stderr,
		Sandbox: sandbox, Lease: proc.NewTimeLimit(stepLimit), Locks: in.Locks,
	})
	if errors.Is(err, proc.ErrLeaseEnded) {
		return report, fmt.Errorf("git took longer than %v", stepLimit)
	} else if err != nil {
		return report, fmt.Errorf("%w: %s", err, stderr.LastLine())
	}

	answer := json.NewDecoder(io.NewSectionReader(output, 0, maxReportBytes))
	if err := answer.Decode(&report); err != nil {
		return report, fmt.Errorf("read the step's report: %w", err)
	}
	if report.Error != "" {
		return report, errors.New(report.Error)
	}
	if !report.Packed {
		report.Head = request.Kept
		return report, nil
	}
	if _, err := output.Seek(answer.InputOffset()+1, io.SeekStart); err != nil {
		return report, err
	}
	return report, m.receive(ctx, bufio.NewReader(output), dir, report.Head, append(request.Known, request.Kept))
}

// receive stores a clone's pack in the mirror, verifies that head has no missing objects, and copies its LFS objects.
func (m *mirror) receive(ctx context.Context, pack *bufio.Reader, dir, head string, known []string) error {
	if err := m.receivePack(ctx, pack); err != nil {
		return err
	}
	if !git.IsID(head) || m.Commit(ctx, head) != head {
		return errors.New("git did not report the branch's head")
	}
	objects, err := m.newObjects(ctx, head, known)
	if err != nil {
		return err
	}
	oids, err := m.lfsObjectsIn(ctx, objects)
	for _, oid := range oids {
		// A missing object is not an error here. The step holds back such a pointer if its path uses the LFS filter,
		// and at any other path the pointer is just text.
		if err := m.lfsStore().copyFrom(dir, ".git/lfs", oid); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return err
}

// newObjects lists the objects of head that the known commits lack. It fails if one is missing.
func (m *mirror) newObjects(ctx context.Context, head string, known []string) ([]string, error) {
	listing, err := m.Input(ctx, git.Revisions([]string{head}, known), "rev-list", "--objects", "--no-object-names", "--stdin")
	return strings.Fields(listing), err
}
