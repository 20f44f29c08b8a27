package proc

import "os"

// pipeSet creates the pipes to one child process. It records any error, so that the caller can check once and close all
// the pipes together.
type pipeSet struct {
	child, parent []*os.File
	err           error
}

func (s *pipeSet) toChild() (child, parent *os.File) {
	r, w, err := os.Pipe()
	return s.add(r, w, err)
}

func (s *pipeSet) fromChild() (child, parent *os.File) {
	r, w, err := os.Pipe()
	return s.add(w, r, err)
}

func (s *pipeSet) add(child, parent *os.File, err error) (*os.File, *os.File) {
	if err != nil {
		s.err = err
		return nil, nil
	}
	s.child, s.parent = append(s.child, child), append(s.parent, parent)
	return child, parent
}

// closeAfterStart closes this process's copies of the child's ends. If the child did not start, it closes the parent's
// ends too.
func (s *pipeSet) closeAfterStart(started bool) {
	closeAll(s.child...)
	if !started {
		closeAll(s.parent...)
	}
}

// closeAll closes pipes and lock files. It ignores errors, since these files have no unwritten data to lose.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
