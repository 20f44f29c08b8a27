package servertest

import (
	"strings"
	"sync"
	"testing"
)

// Log keeps what a server logged. A line at level ERROR fails the test unless it was allowed.
type Log struct {
	mu      sync.Mutex
	text    strings.Builder
	allowed []string
}

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Allow keeps logged errors that contain phrase from failing the test.
func (l *Log) Allow(phrase string) { l.allowed = append(l.allowed, phrase) }

func (l *Log) report(t *testing.T) {
	for line := range strings.Lines(l.String()) {
		unexpected := strings.Contains(line, " level=ERROR ") || strings.Contains(line, "http: panic")
		for _, phrase := range l.allowed {
			unexpected = unexpected && !strings.Contains(line, phrase)
		}
		if unexpected {
			t.Errorf("the server logged: %s", line)
		} else if t.Failed() {
			t.Log(strings.TrimSpace(line))
		}
	}
}
