package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"syscall"
	"time"
)

// maxPipeBytes is the most that a pipe can hold.
const maxPipeBytes = 1 << 20

// streams copies a tree's stdin, stdout and stderr. The copying in os/exec does not fit: it waits for stdin to reach
// EOF, which may never happen, and its WaitDelay would cut off an output writer that is merely slow.
type streams struct {
	source  io.Reader
	input   *os.File
	outputs []output
}

type output struct {
	pipe   *os.File
	writer io.Writer
	copied chan error
}

func connect(cmd *exec.Cmd, spec Spec, pipes *pipeSet) *streams {
	s := &streams{source: spec.Stdin}
	if spec.Stdin != nil {
		cmd.Stdin, s.input = pipes.toChild()
	}
	pipeTo := func(writer io.Writer) io.Writer {
		if writer == nil {
			return nil
		}
		child, parent := pipes.fromChild()
		s.outputs = append(s.outputs, output{pipe: parent, writer: writer, copied: make(chan error, 1)})
		return child
	}
	cmd.Stdout = pipeTo(spec.Stdout)
	if reflect.ValueOf(spec.Stdout).Comparable() && spec.Stdout == spec.Stderr {
		cmd.Stderr = cmd.Stdout
	} else {
		cmd.Stderr = pipeTo(spec.Stderr)
	}
	return s
}

func (s *streams) start() {
	if s.input != nil {
		go func() {
			_, _ = io.Copy(s.input, struct{ io.Reader }{s.source}) // a program need not read its input
			closeAll(s.input)
		}()
	}
	for _, out := range s.outputs {
		go func() { out.copied <- out.copy() }()
	}
}

// finish is called when the tree is gone. It returns once what the tree wrote has been copied.
func (s *streams) finish() error {
	if s.input != nil {
		closeAll(s.input)
	}
	var errs []error
	for _, out := range s.outputs {
		_ = out.pipe.SetReadDeadline(time.Now()) // fails only if the copy has already finished
		errs = append(errs, <-out.copied)
	}
	return errors.Join(errs...)
}

func (o output) copy() error {
	defer closeAll(o.pipe)
	_, err := io.Copy(struct{ io.Writer }{o.writer}, struct{ io.Reader }{o.pipe})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_, err = io.Copy(o.writer, io.LimitReader(nonblockingReader{o.pipe}, maxPipeBytes))
	}
	return err
}

// nonblockingReader reads what is in a pipe now and then reports EOF. Waiting for the real EOF could hang, because a
// process outside the tree may have the write end open.
type nonblockingReader struct{ pipe *os.File }

func (r nonblockingReader) Read(p []byte) (n int, err error) {
	raw, err := r.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
