package egress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/wire"
)

const (
	// maxPartBytes bounds the memory for one event, or for an answer that is not a stream. Usage in a longer one is estimated.
	maxPartBytes = 32 << 20
	// bytesPerToken is the usual rule of thumb, for calls whose endpoint reports no usage.
	bytesPerToken = 4
)

// call is one request to a model. It reads the usage out of the answer as that passes to the agent.
type call struct {
	protocol protocol
	request  []byte
	model    func() string
	count    func(model string, used wire.Usage, estimated bool)
	// hideUsage is set if the gateway asked for an event with usage, which the agent does not expect.
	hideUsage bool

	body     io.ReadCloser
	isStream bool
	// part is the unfinished line of a stream, or else the answer so far.
	part []byte
	// ready holds whole lines for the agent, and ended the error that follows them. Only hideUsage needs them.
	ready bytes.Buffer
	ended error

	// used is the call's usage so far, and counted how much of that count has been given.
	used, counted wire.Usage
	// reported is set once the endpoint has counted the output. outputEstimate stands in for that.
	reported       bool
	outputEstimate int64
	// refused is set if a stream has an error event, as for an overload. Vendors charge nothing for that alone.
	refused bool
}

func newCall(spoken protocol, path string, request []byte, count func(string, wire.Usage, bool)) *call {
	c := &call{protocol: spoken, request: request, count: count}
	if spoken == chatCompletions {
		c.request, c.hideUsage = askForUsage(request)
	}
	// The name is the one that the agent asked for, as prices are entered under that. An answer often adds a date to it.
	c.model = sync.OnceValue(func() string {
		if match := geminiPath.FindStringSubmatch(path); match != nil {
			return match[1]
		}
		var named struct {
			// Model takes any type, so that a value of a wrong one does not hide the last.
			Model jsontext.Value `json:"model"`
		}
		// This decoder takes no "MODEL" for "model", by which a request could name a cheaper model to Belay than to its vendor.
		_ = strict.Unmarshal(request, &named, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		var name string
		_ = json.Unmarshal(named.Model, &name) // any other type names no model
		return name
	})
	return c
}

// meter makes the response's body pass through c.
func (c *call) meter(response *http.Response) {
	if c.protocol == free {
		return
	}
	c.body, response.Body = response.Body, c
	c.isStream = strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	if c.hideUsage = c.hideUsage && c.isStream; c.hideUsage {
		response.ContentLength = -1
		response.Header.Del("Content-Length")
	}
}

// Read passes bytes on as they arrive. Only a stream with an event to hide is passed on line by line.
func (c *call) Read(p []byte) (int, error) {
	if !c.hideUsage {
		return c.readAndCount(p)
	}
	for c.ready.Len() == 0 && c.ended == nil {
		_, c.ended = c.readAndCount(p)
	}
	if c.ready.Len() == 0 {
		return 0, c.ended
	}
	return c.ready.Read(p)
}

func (c *call) readAndCount(p []byte) (int, error) {
	n, err := c.body.Read(p)
	if c.isStream {
		for piece := range bytes.Lines(p[:n]) {
			if c.part = append(c.part, piece...); bytes.HasSuffix(piece, []byte("\n")) || len(c.part) > maxPartBytes {
				c.endLine()
			}
		}
	} else if len(c.part) < maxPartBytes {
		c.part = append(c.part, p[:n]...)
	}
	if err != nil {
		c.finish()
	}
	return n, err
}

// Close counts a call that the agent gave up on.
func (c *call) Close() error {
	c.finish()
	return c.body.Close()
}

// endLine handles one line of a stream.
func (c *call) endLine() {
	line := c.part
	c.part = c.part[:0]
	var event answerPart
	switch data, isData := bytes.CutPrefix(line, []byte("data:")); {
	case !isData:
	case string(bytes.TrimSpace(data)) == "[DONE]":
		c.finish()
	default:
		if bytes.Contains(data, []byte("delta")) || bytes.Contains(data, []byte(`"candidates"`)) {
			c.outputEstimate++
		} else if bytes.Contains(data, []byte(`"error"`)) {
			c.refused = c.refused || isErrorEvent(data)
		}
		if bytes.Contains(data, []byte(`"usage`)) {
			_ = json.Unmarshal(data, &event) // a field of another type leaves the others usable
			c.note(event)
		}
		// The other protocols may repeat a running total in every event, and their clients read to the end.
		if c.protocol == responses || c.protocol == messages {
			c.flush(false)
		}
	}
	if c.hideUsage && (event.Usage == nil || len(event.Choices) > 0) {
		c.ready.Write(line)
	}
}

func (c *call) note(part answerPart) {
	if counts := part.counts(); counts != nil {
		c.used = c.used.Max(counts.usage(c.protocol))
		c.reported = c.reported || part.Message.Usage == nil
	}
}

// finish counts what is left. It may be called more than once.
func (c *call) finish() {
	switch {
	case len(c.part) == 0:
	case c.isStream:
		c.endLine()
	default:
		// Gemini sends a list of parts if it is asked to stream without server-sent events.
		parts := make([]answerPart, 1)
		if bytes.HasPrefix(bytes.TrimSpace(c.part), []byte("[")) {
			_ = json.Unmarshal(c.part, &parts)
		} else {
			_ = json.Unmarshal(c.part, &parts[0])
		}
		for _, part := range parts {
			c.note(part)
		}
		c.outputEstimate, c.part = int64(len(c.part)/bytesPerToken), nil
	}
	// An answer that breaks off is still paid for, and an agent must not escape its budget by hanging up.
	estimated := !c.reported && (c.outputEstimate > 0 || !c.refused)
	if estimated {
		c.used.InputTokens = cmp.Or(c.used.InputTokens, int64(len(c.request)/bytesPerToken))
		c.used.OutputTokens = max(c.used.OutputTokens, c.outputEstimate)
	}
	c.flush(estimated)
}

func (c *call) flush(estimated bool) {
	if c.used != c.counted {
		c.count(c.model(), c.used.Minus(c.counted), estimated)
		c.counted = c.used
	}
}
