package transport

import (
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzAnEventStreamIsReadAlikeHoweverItArrives(f *testing.F) {
	f.Add("event: endpoint\ndata: /messages?id=1\n\nid: 7\nretry: 10\r\ndata: {\"jsonrpc\":\"2.0\",\r\ndata: \"id\":1,\"result\":{}}\r\n\r\n")
	f.Add(": note\ndata: [{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"ping\"},null]\n\nevent: endpoint\ndata: //other.invalid\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		origin := &url.URL{Scheme: "https", Host: "mcp.invalid", Path: "/sse"}
		read := func(from io.Reader) (seen []string) {
			var events eventReader
			events.handle = func(data []byte) bool {
				seen = append(seen, events.name, events.lastID, string(data))
				for _, m := range decodeMessages(data) {
					if m.isRequest() && decodeMessages(m.answer()) == nil {
						t.Errorf("the answer to %s is %s", data, m.answer())
					}
				}
				if endpoint, err := endpointIn(origin, events.name, data); err == nil && !strings.EqualFold(endpoint.Hostname(), origin.Host) {
					t.Errorf("messages would go to %s", endpoint)
				}
				return false
			}
			_ = events.read(from) // only a huge message fails
			return seen
		}
		if whole, cut := read(strings.NewReader(stream)), read(iotest.OneByteReader(strings.NewReader(stream))); !slices.Equal(whole, cut) {
			t.Errorf("whole it gives %q, and byte by byte %q", whole, cut)
		}
	})
}
