package gateway

import "encoding/json"

// objectSchema writes a JSON Schema as MCP demands it: of the type object, with an object for
// each property. A client would refuse the whole list of tools for one that is not. A schema
// that has this form already keeps its bytes.
func objectSchema(schema json.RawMessage) json.RawMessage {
	var keywords, properties map[string]json.RawMessage
	if json.Unmarshal(spelledOut(schema), &keywords) != nil || keywords == nil {
		keywords = map[string]json.RawMessage{}
	}
	changed := string(keywords["type"]) != `"object"`
	keywords["type"] = json.RawMessage(`"object"`)
	if json.Unmarshal(keywords["properties"], &properties) == nil {
		for name, property := range properties {
			if property[0] != '{' {
				properties[name], changed = spelledOut(property), true
			}
		}
	}
	if !changed {
		return schema
	}
	// Neither can fail: all their values have been parsed.
	if properties != nil {
		keywords["properties"], _ = json.Marshal(properties)
	}
	schema, _ = json.Marshal(keywords)
	return schema
}

// spelledOut gives the schemas true and false as objects.
func spelledOut(schema json.RawMessage) json.RawMessage {
	switch string(schema) {
	case "true":
		return json.RawMessage(`{}`)
	case "false":
		return json.RawMessage(`{"not":{}}`)
	}
	return schema
}
