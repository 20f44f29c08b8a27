package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

var variable = regexp.MustCompile(`"\$\w+"`)

// The files hold frames as a released runner sends and reads them. Their format is in docs/internals/link.md.
func TestTheLinkHoldsItsGoldenConversations(t *testing.T) {
	files, _ := filepath.Glob("testdata/link/*.txt")
	if len(files) < 4 {
		t.Fatalf("found only %v", files)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			s := servertest.Start(t, "", withoutLocalRunner)
			acme := s.Company("Acme")
			agent := acme.Agent("Ada", M{"command": []string{"true"}})
			s.Put("/api/agents/"+agent.ID()+"/instructions", M{"files": M{"AGENTS.md": "hello\n"}}).OK()
			c := &conversation{
				t: t, s: s, token: s.Post(acme.Path+"/runners", M{"name": "golden"}).Created().Text("token"),
				bound: M{"$agent": agent.ID(), "$company": acme.ID},
			}
			script, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for line := range strings.Lines(string(script)) {
				c.play(strings.TrimSpace(line))
			}
		})
	}
}

type conversation struct {
	t     *testing.T
	s     *servertest.Server
	token string
	conn  *websocket.Conn
	bound M
	// early holds frames that arrived before the golden file expects them, since commands and replies have no fixed order.
	early []any
}

func (c *conversation) play(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	filled := variable.ReplaceAllStringFunc(rest, func(name string) string { return servertest.Encode(c.bound[strings.Trim(name, `"`)]) })
	switch verb {
	case "dial":
		conn, _, err := websocket.Dial(c.t.Context(), c.s.URL+"/api/runner-link", &websocket.DialOptions{
			HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}},
		}) //nolint:bodyclose // the library closes it
		c.check(err)
		conn.SetReadLimit(-1)
		c.conn, c.early = conn, nil
		c.t.Cleanup(func() { _ = conn.CloseNow() })
	case "POST":
		_, body, _ := strings.Cut(filled, " ")
		path := os.Expand(strings.Fields(rest)[0], func(name string) string { return fmt.Sprint(c.bound["$"+name]) })
		if reply := c.s.Post(path, json.RawMessage(body)); reply.Status >= 300 {
			c.t.Fatalf("%s: %s", line, reply.Body)
		}
	case ">":
		strict := json.NewDecoder(strings.NewReader(filled))
		strict.DisallowUnknownFields()
		c.check(strict.Decode(&wire.Message{}))
		c.check(c.conn.Write(c.t.Context(), websocket.MessageText, []byte(filled)))
	case "<":
		c.expect(servertest.Parse(c.t, rest).Value.(M))
	}
}

func (c *conversation) expect(want M) {
	for at := 0; ; at++ {
		if at == len(c.early) {
			_, frame, err := c.conn.Read(c.t.Context())
			c.check(err)
			c.early = append(c.early, servertest.Parse(c.t, string(bytes.TrimSpace(frame))).Value)
		}
		got := c.early[at].(M)
		if c.fits(want, got) {
			c.early = append(c.early[:at], c.early[at+1:]...)
			return
		}
		same := want["re"] != nil && fmt.Sprint(want["re"]) == fmt.Sprint(got["re"])
		for key := range want {
			same = same || want["re"] == nil && key != "id" && got[key] != nil
		}
		if same {
			c.t.Fatalf("got  %s\nwant %s", servertest.Encode(got), servertest.Encode(want))
		}
	}
}

// fits reports whether got matches want. It may have extra fields, which a later server is allowed to send.
func (c *conversation) fits(want, got any) bool {
	switch want := want.(type) {
	case M:
		fields, isObject := got.(M)
		for key, value := range want {
			isObject = isObject && c.fits(value, fields[key])
		}
		return isObject
	case string:
		if strings.HasPrefix(want, "$") && got != nil && c.bound[want] == nil {
			c.bound[want] = got
		}
		return want == got || got != nil && (want == "*" || servertest.Encode(c.bound[want]) == servertest.Encode(got))
	case []any:
		items, _ := got.([]any)
		for i := range want {
			if len(items) != len(want) || !c.fits(want[i], items[i]) {
				return false
			}
		}
		return true
	}
	return servertest.Encode(want) == servertest.Encode(got)
}

func (c *conversation) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
