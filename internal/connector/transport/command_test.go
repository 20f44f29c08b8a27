package transport

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

func TestACommandGetsItsTypedArgumentsAndNoShell(t *testing.T) {
	p := &program{mode: "cli", commands: []connector.Command{
		{Name: "find", Risk: "read", Args: []string{"find"}, Parameters: []connector.Parameter{
			{Name: "what", Type: "string", Required: true},
			{Name: "where", Type: "string", Pattern: "^[a-z]+$"},
			{Name: "more", Type: "strings"},
			{Name: "limit", Type: "integer", Flag: "--limit"},
			{Name: "all", Type: "boolean", Flag: "-a"},
			{Name: "sort", Type: "string", Flag: "-s", Enum: []string{"up", "-x"}},
			{Name: "text", Type: "string", Stdin: true},
		}},
		{Name: "fail", Args: []string{"fail"}},
		{Name: "hang", Args: []string{"hang"}},
	}}
	l := newLine(t, connector.Route{Transport: connector.CLI, Program: p})
	l.equal(l.catalog().Tools[0].Risk, "read")
	l.equal(l.say("find", `{"what":"$(id); a","where":"b","more":["c","d"],"limit":-9007199254740993,"all":true,"sort":"up","text":"-in"}`),
		`["find" "--limit=-9007199254740993" "-a" "-s" "up" "$(id); a" "b" "c" "d"] -in`)
	l.equal(l.say("find", `{"what":"a","all":false,"limit":null}`), `["find" "a"] `)
	for arguments, mention := range map[string]string{
		`{}`: "required", `[]`: "object", `{"what":"--exec"}`: "hyphen", `{"what":"a","sort":"-x"}`: "hyphen", `{"what":"a\u0000"}`: "NUL",
		`{"what":1}`: "string", `{"what":"a","limit":1.5}`: "integer",
		`{"what":"a","sort":"down"}`: "one of", `{"what":"a","where":"B"}`: "match",
		`{"what":"a","more":["c"]}`: "place", `{"what":"a","where":"b","more":["-c"]}`: "hyphen", `{"what":"a","other":1}`: "no argument",
	} {
		l.fails(fault.Invalid, neverSent, mention)(l.try("find", arguments))
	}
	l.equal(p.launches.Load(), 2)

	result, err := l.try("fail", "")
	l.equal([]any{result.OK, result.Status, result.Detail, result.Length, l.text(result, err)}, `[false 3 no licence 9 ["fail"] ]`)
	l.route.Timeout = 300 * time.Millisecond
	l.fails(fault.ConnectionTimeout, maybeSent, "300ms")(l.try("hang", ""))
}
