package provider

import (
	"errors"
	"sync"

	"github.com/google/uuid"
)

// ErrNotSteered says that no turn was under way, or that it ended before the model got the text.
var ErrNotSteered = errors.New("the agent's turn did not take the text")

// Steering tracks the messages sent into a running turn until the program confirms that the model has received them.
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

// Add registers a message. It returns an id for it, and a channel that receives the outcome passed to Resolve.
func (s *Steering) Add() (id string, result <-chan error, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		return "", nil, ErrNotSteered
	}
	id = uuid.NewString()
	s.waiting[id] = make(chan error, 1)
	return id, s.waiting[id], nil
}

// Resolve reports a message's outcome, which is nil if the model received it. An unknown id is ignored.
func (s *Steering) Resolve(id string, result error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiter := s.waiting[id]; waiter != nil {
		waiter <- result
		delete(s.waiting, id)
	}
}

// EndIfNonePending ends the turn unless a message is still unconfirmed, and reports whether the turn has ended.
func (s *Steering) EndIfNonePending() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		s.waiting = nil
	}
	return s.waiting == nil
}

// End ends the turn, and fails every unconfirmed message with ErrNotSteered.
func (s *Steering) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, waiter := range s.waiting {
		waiter <- ErrNotSteered
	}
	s.waiting = nil
}
