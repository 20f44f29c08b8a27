package transport

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/jsonx"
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

func FuzzAnArgumentNeverPassesForAFlag(f *testing.F) {
	f.Add(`{"name": "-a", "count": 3, "all": true, "first": "b c", "rest": ["d", "\u0065"], "input": "-f"}`)
	f.Add(`{"count": -1, "all": false, "rest": null}`)
	command := connector.Command{Args: []string{"list"}, Parameters: []connector.Parameter{
		{Name: "name", Type: "string", Flag: "--name"},
		{Name: "count", Type: "integer", Flag: "-n"},
		{Name: "all", Type: "boolean", Flag: "--all"},
		{Name: "first", Type: "string"},
		{Name: "rest", Type: "strings"},
		{Name: "input", Type: "string", Stdin: true},
	}}
	f.Fuzz(func(t *testing.T, arguments string) {
		args, _, err := commandLine(command, []byte(arguments))
		if err != nil {
			return
		}
		var given map[string]json.RawMessage
		_ = json.Unmarshal([]byte(arguments), &given) // no text stands for no arguments
		for _, arg := range args {
			declared := arg == "--all" && string(given["all"]) == "true" || arg == "-n" && given["count"] != nil ||
				(arg == "--name" || strings.HasPrefix(arg, "--name=")) && given["name"] != nil
			if strings.HasPrefix(arg, "-") && !declared || strings.Contains(arg, "\x00") {
				t.Errorf("%q is among %q", arg, args)
			}
		}
	})
}

func FuzzAMirroredArgumentIsReadBackFromItsHeader(f *testing.F) {
	f.Add("region", "Region", "eu-west", `{"type":"string"}`)
	f.Add("a.b", "A", " café\r\nHost: other", `{"x-mcp-header":"B: c","properties":{"d":{"x-mcp-header":"D"}}}`)
	f.Add("", "a", "=?base64?YQ==?=", `true`)
	f.Fuzz(func(t *testing.T, name, header, value, sibling string) {
		if !utf8.ValidString(name) || !utf8.ValidString(value) || jsonx.Check("the schema", []byte(sibling)) != nil ||
			!json.Valid([]byte(sibling)) {
			return
		}
		type object = map[string]any
		inner := object{"properties": object{name: object{"x-mcp-header": header}}}
		schema := object{"properties": object{"outer": inner, "sibling": json.RawMessage(sibling)}}
		sent := http.Header{}
		for _, m := range mirrorsIn(jsonx.Bytes(schema), nil) {
			m.set(sent, jsonx.Bytes(object{"outer": object{name: value}}))
		}
		if header == "" || !httpguts.ValidHeaderFieldName(header) {
			if len(sent) > 0 {
				t.Errorf("sent %q", sent)
			}
			return
		}
		var written strings.Builder
		_ = sent.Write(&written) // it is in memory
		_, got, _ := strings.Cut(strings.TrimSuffix(written.String(), "\r\n"), http.CanonicalHeaderKey("Mcp-Param-"+header)+": ")
		if encoded, found := strings.CutPrefix(got, "=?base64?"); found {
			decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?=")) // a fault shows as another value
			got = string(decoded)
		}
		if len(sent) != 1 || got != value {
			t.Errorf("%q is read as %q", sent, got)
		}
	})
}
