package transport

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

// eventReader reads server-sent events. It records the last event id and the retry delay, which are needed to resume the stream.
type eventReader struct {
	// handle gets each event's data, and returns true to stop reading.
	handle func(data []byte) (enough bool)
	// name is the type of the event that is being handled, if it has one.
	name   string
	lastID string
	retry  time.Duration
}

var errEnough = errors.New("no more events are wanted")

func (e *eventReader) read(stream io.Reader) error {
	var data []byte
	id := e.lastID
	_, err := io.Copy(&lineWriter{handle: func(line []byte) error {
		if len(line) == 0 {
			whole := data
			e.lastID, data = id, nil
			if e.handle(whole) {
				return errEnough
			}
			e.name = ""
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if len(data)+len(value) > maxMessageBytes {
				return errHugeMessage
			}
			data = append(append(data, value...), '\n')
		case "event":
			e.name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.retry = time.Duration(ms) * time.Millisecond
			}
		}
		return nil
	}}, stream)
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
