package store

import (
	"maps"
	"slices"
	"sync"
)

// Topic names something that may have changed. A signal carries no data and is only a hint
// to read the database again, so missing one delays work but never loses it.
type Topic string

// The topics that are not about one entity.
const (
	// TopicWakes says that a wake may be ready for admission.
	TopicWakes Topic = "wakes"
	// TopicRuns says that a run was queued, told to stop, or ended.
	TopicRuns Topic = "runs"
	// TopicJobs says that a job for a runner was queued or answered.
	TopicJobs Topic = "jobs"
	// TopicForges says that there may be something to send to a forge, or to read from one.
	TopicForges Topic = "forges"
)

// RunTopic returns the topic that is signalled when the run has new events or a new status.
func RunTopic(runID string) Topic { return Topic("run:" + runID) }

// CompanyTopic returns the topic that is signalled when any of the company's data is written.
func CompanyTopic(companyID string) Topic { return Topic("company:" + companyID) }

// Subscribe returns a channel that becomes ready when the topic is signalled, and a function that unsubscribes. Several
// signals before a receive count as one.
func (s *Store) Subscribe(topic Topic) (<-chan struct{}, func()) {
	return s.signals.subscribe(topic)
}

type signals struct {
	mu          sync.Mutex
	subscribers map[Topic]map[chan struct{}]bool
}

func (s *signals) subscribe(topic Topic) (<-chan struct{}, func()) {
	ch := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscribers == nil {
		s.subscribers = map[Topic]map[chan struct{}]bool{}
	}
	if s.subscribers[topic] == nil {
		s.subscribers[topic] = map[chan struct{}]bool{}
	}
	s.subscribers[topic][ch] = true
	return ch, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.subscribers[topic], ch)
		if len(s.subscribers[topic]) == 0 {
			delete(s.subscribers, topic)
		}
	}
}

func (s *signals) send(topics []Topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, topic := range topics {
		for ch := range s.subscribers[topic] {
			select {
			case ch <- struct{}{}:
			default:
			}
		}
	}
}

func (s *signals) sendAll() {
	s.mu.Lock()
	topics := slices.Collect(maps.Keys(s.subscribers))
	s.mu.Unlock()
	s.send(topics)
}
