package stdio

import (
	"bufio"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belay/belay/internal/runner/provider/providertest"
)

func FuzzEachWholeMessageIsHandledOnceAndInOrder(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","method":"a","params":{}}` + "\r\n\n noise\n" + `{"id":1,"result":null}` + "\n {\"id\":2,\"method\":\"b\"}\n")
	f.Add("{\n[]\n" + `{"method":1}` + "\n" + `{"method":"cut short"}`)
	f.Fuzz(func(t *testing.T, output string) {
		var want, got []string
		var wantErr error
		skipped := 0
		pieces := bufio.NewReaderSize(strings.NewReader(output), 16)
		for line := range strings.Lines(output) {
			if read, whole, _ := ReadLine(pieces); string(read) != line || !whole {
				t.Fatalf("through a small buffer, %q is read as %q", line, read)
			}
			var message Message
			switch text := strings.TrimSpace(line); {
			case text == "":
			case !strings.HasSuffix(line, "\n"):
				wantErr = errCutShort
			case text[0] != '{' || json.Unmarshal([]byte(line), &message) != nil:
				skipped++
			case message.Method != "":
				want = append(want, message.Method)
			}
		}
		run := providertest.NewRun("")
		c := NewRPC(run.Run, Peer{Name: "Agent", Handle: func(message Message) { got = append(got, message.Method) }})
		if err := c.read(iotest.OneByteReader(strings.NewReader(output))); !errors.Is(err, wantErr) || !slices.Equal(got, want) {
			t.Errorf("handled %q (%v), want %q (%v)", got, err, want, wantErr)
		}
		if events := run.Events(); len(events) != min(skipped, 1) {
			t.Errorf("%d skipped lines gave the events %+v", skipped, events)
		}
		run.Check(t, nil)
	})
}
