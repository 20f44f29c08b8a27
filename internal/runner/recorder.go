package runner

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	maxTextBytes  = 32 << 10
	maxLabelBytes = 256
	// maxTranscriptBytes keeps a program that floods its output from filling the server's disk.
	maxTranscriptBytes = 128 << 20
)

// recorder masks, truncates and timestamps a run's events, and puts them in the outbox. It is safe for concurrent use.
type recorder struct {
	masker *mask.Masker
	// outbox is nil in a job, whose events nobody reads.
	outbox *outbox

	mu sync.Mutex
	// remainingBytes is what is left of maxTranscriptBytes.
	remainingBytes int
	// streams has a masker for each output, because a secret may be split between two of its events.
	streams map[string]*mask.Stream
}

func newRecorder(masker *mask.Masker, outbox *outbox) *recorder {
	return &recorder{masker: masker, outbox: outbox, remainingBytes: maxTranscriptBytes, streams: map[string]*mask.Stream{}}
}

// record blocks while the outbox is full. It keeps no reference to the event's text.
func (r *recorder) record(event wire.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	event.Name, event.CallID = r.label(event.Name), r.label(event.CallID)
	if event.Kind != wire.EventOutput {
		event.Text = truncate(r.masker.Bytes(event.Text))
		r.send(event)
		return
	}
	if r.streams[event.Name] == nil {
		r.streams[event.Name] = r.masker.Stream()
	}
	r.sendOutput(event.Name, r.streams[event.Name].Next(event.Text))
}

// flush sends the output that the maskers have buffered. It is called when the processes that wrote it have ended.
func (r *recorder) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.streams)) {
		r.sendOutput(name, r.streams[name].Flush())
	}
}

// end records the last event; any later one is dropped.
func (r *recorder) end(result wire.Result) {
	r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send(wire.Event{Kind: wire.EventEnd, Result: &result})
}

func (r *recorder) sendOutput(name string, text []byte) {
	for len(text) > 0 {
		size := cutAt(text, maxTextBytes)
		r.send(wire.Event{Kind: wire.EventOutput, Name: name, Text: text[:size]})
		text = text[size:]
	}
}

func (r *recorder) send(event wire.Event) {
	if r.outbox == nil {
		return
	}
	// Events that the server acts on are exempt from the transcript's size limit.
	needed := event.Usage != nil || event.Contact != nil || event.Result != nil || event.Prepared != nil || event.Kind == wire.EventSteered
	if !needed {
		if r.remainingBytes <= 0 {
			return
		}
		r.remainingBytes -= eventSize(event)
		if r.remainingBytes <= 0 {
			event = wire.Event{
				Kind: wire.EventStatus,
				Text: fmt.Appendf(nil, "the transcript has reached %d MiB; the run goes on, and the rest is not kept", maxTranscriptBytes>>20),
			}
		}
	}
	event.At = time.Now().UTC()
	r.outbox.put(event)
}

// label masks and truncates a name or id that the agent chose, and removes bytes that a database cannot store.
func (r *recorder) label(name string) string {
	text := []byte(stringx.Storable(r.masker.String(name)))
	return string(text[:cutAt(text, maxLabelBytes)])
}

func truncate(text []byte) []byte {
	if len(text) <= maxTextBytes {
		return text
	}
	const roomForNote = 64
	size := cutAt(text, maxTextBytes-roomForNote)
	return fmt.Appendf(text[:size:size], "\n[truncated: %d more bytes]", len(text)-size)
}

// cutAt is the longest length up to limit that does not split a character.
func cutAt(text []byte, limit int) int {
	if len(text) <= limit {
		return len(text)
	}
	for size := limit; size > limit-utf8.UTFMax; size-- {
		if utf8.RuneStart(text[size]) {
			return size
		}
	}
	return limit
}
