package servertest

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// M is a JSON object to send or to expect.
type M = map[string]any

// JSON is a decoded value. A path into it is keys and indexes joined by dots, as in "results.0.summary".
type JSON struct {
	Value any
	t     *testing.T
}

// Parse decodes text. What is not JSON fails the test.
func Parse(t *testing.T, text string) JSON {
	t.Helper()
	j := JSON{t: t}
	if err := json.Unmarshal([]byte(text), &j.Value); err != nil {
		t.Errorf("%.2000q is not JSON: %v", text, err)
	}
	return j
}

// Encode is the JSON text of a plain value.
func Encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (j JSON) String() string { return Encode(j.Value) }

func (j JSON) find(path string) (value any, found bool) {
	value = j.Value
	if path == "" {
		return value, true
	}
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			value = list[i]
			continue
		}
		object, _ := value.(M)
		if value, found = object[step]; !found {
			return nil, false
		}
	}
	return value, true
}

// At is the value at path. One that is missing fails the test.
func (j JSON) At(path string) JSON {
	j.t.Helper()
	value, found := j.find(path)
	if !found {
		j.t.Errorf("no %s in %.2000s", path, j)
	}
	return JSON{Value: value, t: j.t}
}

// Text is the string at path, or empty if there is none.
func (j JSON) Text(path string) string {
	value, _ := j.find(path)
	text, _ := value.(string)
	return text
}

// Int is the number at path, or 0 if there is none.
func (j JSON) Int(path string) int {
	value, _ := j.find(path)
	number, _ := value.(float64)
	return int(number)
}

// ID is Text("id").
func (j JSON) ID() string { return j.Text("id") }

// Items are the elements of an array. Any other value fails the test.
func (j JSON) Items() []JSON {
	j.t.Helper()
	list, ok := j.Value.([]any)
	if !ok {
		j.t.Errorf("not an array: %.2000s", j)
	}
	items := make([]JSON, len(list))
	for i, value := range list {
		items[i] = JSON{Value: value, t: j.t}
	}
	return items
}

// Pluck is the array of each element's value at path.
func (j JSON) Pluck(path string) JSON {
	j.t.Helper()
	values := []any{}
	for _, item := range j.Items() {
		values = append(values, item.At(path).Value)
	}
	return JSON{Value: values, t: j.t}
}

// Is fails the test unless the whole value has the same JSON as want.
func (j JSON) Is(want any) {
	j.t.Helper()
	if diff := cmp.Diff(Parse(j.t, Encode(want)).Value, j.Value); diff != "" {
		j.t.Errorf("(-want +got):\n%s", diff)
	}
}

// Are is like Is, for an array with the given elements.
func (j JSON) Are(want ...any) { j.t.Helper(); j.Is(append([]any{}, want...)) }

// Has fails the test unless each path holds exactly its value.
func (j JSON) Has(want M) JSON {
	j.t.Helper()
	for path, value := range want {
		if got, found := j.find(path); !found || !cmp.Equal(Parse(j.t, Encode(value)).Value, got) {
			j.t.Errorf("%s is %.500s, want %.500s, in %.2000s", path, Encode(got), Encode(value), j)
		}
	}
	return j
}

// Lacks fails the test if any of the paths exists, even as null.
func (j JSON) Lacks(paths ...string) JSON {
	j.t.Helper()
	for _, path := range paths {
		if _, found := j.find(path); found {
			j.t.Errorf("%s should be absent from %.2000s", path, j)
		}
	}
	return j
}
