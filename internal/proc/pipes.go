package proc

import "os"

// pipeSet makes the pipes for one child and remembers the first failure, so that they are checked
// and closed together.
type pipeSet struct {
	theirs, ours []*os.File
	err          error
}

func (s *pipeSet) toChild() (theirs, ours *os.File) {
	r, w, err := os.Pipe()
	return s.add(r, w, err)
}

func (s *pipeSet) fromChild() (theirs, ours *os.File) {
	r, w, err := os.Pipe()
	return s.add(w, r, err)
}

func (s *pipeSet) add(theirs, ours *os.File, err error) (*os.File, *os.File) {
	if err != nil {
		s.err = err
		return nil, nil
	}
	s.theirs, s.ours = append(s.theirs, theirs), append(s.ours, ours)
	return theirs, ours
}

// handOver closes the child's ends, and ours too if the child did not start.
func (s *pipeSet) handOver(started bool) {
	closeAll(s.theirs...)
	if !started {
		closeAll(s.ours...)
	}
}

// closeAll closes pipes and locks, which hold no data that a failed close could lose.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
