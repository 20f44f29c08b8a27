package transport

import (
	"encoding/json"
	"maps"
	"slices"
)

// readArguments decodes a call's arguments and drops those that are null. It refuses any argument whose name is not in known.
func readArguments(raw json.RawMessage, known []string) (map[string]json.RawMessage, error) {
	var arguments map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &arguments) != nil {
		return nil, refused("the arguments must be a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if !slices.Contains(known, name) {
			return nil, refused("the tool has no argument %.100q; it takes %q", name, known)
		}
		if absent(arguments[name]) {
			delete(arguments, name)
		}
	}
	return arguments, nil
}

// scalar returns a JSON string, number or boolean as text. A number is returned exactly as written.
func scalar(value json.RawMessage) (text string, ok bool) {
	switch {
	case absent(value), value[0] == '{', value[0] == '[':
		return "", false
	case value[0] == '"':
		err := json.Unmarshal(value, &text)
		return text, err == nil
	}
	return string(value), true
}
