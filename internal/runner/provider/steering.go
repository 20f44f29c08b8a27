package provider

import (
	"errors"
	"sync"

	"github.com/google/uuid"
)

// ErrNotSteered says that no turn was under way, or that it ended before the model got the text.
var ErrNotSteered = errors.New("the agent's turn did not take the text")

// Steering follows the texts sent into a turn until the program says that the model has them.
// Its zero value has no turn under way.
type Steering struct {
	mu sync.Mutex
	// waiting is nil between turns.
	waiting map[string]chan error
}

// Begin starts a turn.
func (s *Steering) Begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = map[string]chan error{}
}

// Add gives a text its id, and the channel that tells its fate.
func (s *Steering) Add() (id string, fate <-chan error, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		return "", nil, ErrNotSteered
	}
	id = uuid.NewString()
	s.waiting[id] = make(chan error, 1)
	return id, s.waiting[id], nil
}

// Settle tells a text's fate, which is nil if the model has it. An unknown id is passed over.
func (s *Steering) Settle(id string, fate error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter := s.waiting[id]; waiter != nil {
		waiter <- fate
		delete(s.waiting, id)
	}
}

// EndIfSettled ends the turn unless a text is still on its way, and reports whether it did.
func (s *Steering) EndIfSettled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		s.waiting = nil
	}
	return s.waiting == nil
}

// End ends the turn, and fails the texts that are still on their way.
func (s *Steering) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, waiter := range s.waiting {
		waiter <- ErrNotSteered
	}
	s.waiting = nil
}
