package released

import (
	"encoding/json"
	"strings"
	"testing"
)

const document = `{"paths":{"/things":{"post":{"operationId":"make",
	"parameters":[{"name":"limit","in":"query","schema":{"type":"integer","maximum":200}}],
	"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Draft"}}}},
	"responses":{"201":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/Thing"}}}}}}}},
"components":{"schemas":{
	"Draft":{"type":"object","additionalProperties":false,"required":["name"],` +
	`"properties":{"name":{"type":"string"},"size":{"enum":["s","m"]},"tag":{"oneOf":[{"type":"number"},{"maxItems":3}]}}},
	"Thing":{"type":"object","required":["id"],"properties":{"id":{"type":["string"]},` +
	`"parts":{"items":{"$ref":"#/components/schemas/Thing"}}}}}}}`

func decode[T any](t *testing.T, encoded []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(encoded, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestARemovalOrANarrowingBreaksAndAnAdditionDoesNot(t *testing.T) {
	for _, edit := range []struct{ from, to, want string }{
		{"/things", "/stuff", "/things is gone"},
		{`"post"`, `"put"`, "post is gone"},
		{`"limit"`, `"max"`, "query.limit is gone"},
		{`"in":"query"`, `"in":"query","required":true`, "requires more"},
		{"200", "100", "lower maximum"},
		{`"201"`, `"200"`, "201 is gone"},
		{`"size"`, `"width"`, "size is gone"},
		{`"s","m"`, `"s"`, "lost one of its values"},
		{`["name"]`, `["name","size"]`, "requires more"},
		{`"name":{"type":"string"`, `"name":{"type":"string","minLength":1`, "higher minimum"},
		{`"parts"`, `"pieces"`, "parts is gone"},
		{`["string"]`, `["string","null"]`, "id was [string] and is [string null]"},
		{`["id"]`, `[]`, "may leave out"},
		{`"make"`, `"create"`, "another id"},
		{`,{"maxItems":3}`, "", "tag has other forms"},
		{`"maxItems":3`, `"maxItems":2`, "form 2 has a lower maximum"},

		{"200", "500", ""},
		{`"s","m"`, `"s","m","l"`, ""},
		{`["name"]`, `[]`, ""},
		{`"properties":{`, `"properties":{"new":{},`, ""},
		{`{"maxItems":3}`, `{"maxItems":3},{"type":"null"}`, ""},
		{"Thing", "Item", ""},
	} {
		edited := strings.ReplaceAll(document, edit.from, edit.to)
		got := strings.Join(OpenAPIBreaks(decode[OpenAPI](t, []byte(document)), decode[OpenAPI](t, []byte(edited))), "; ")
		if edited == document || !strings.Contains(got, edit.want) || edit.want == "" && got != "" {
			t.Errorf("%s to %s: got %q, want %q", edit.from, edit.to, got, edit.want)
		}
	}
	got := NamesBreak(Names{"do": {"--agent", "--check"}, "stop": nil}, Names{"do": {"--agent", "--new"}, "go": nil})
	if want := "do has lost --check; stop is gone"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
