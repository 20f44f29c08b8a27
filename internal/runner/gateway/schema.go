package gateway

import "encoding/json"

// objectSchema rewrites a JSON Schema into the form that MCP requires: the type is "object", and each property's schema
// is an object. A client would reject the entire tool list because of one schema that is not in this form. A schema
// that already conforms is returned unchanged.
func objectSchema(schema json.RawMessage) json.RawMessage {
	var keywords, properties map[string]json.RawMessage
	if json.Unmarshal(expandBoolSchema(schema), &keywords) != nil || keywords == nil {
		keywords = map[string]json.RawMessage{}
	}
	changed := string(keywords["type"]) != `"object"`
	keywords["type"] = json.RawMessage(`"object"`)
	if json.Unmarshal(keywords["properties"], &properties) == nil {
		for name, property := range properties {
			if property[0] != '{' {
				properties[name], changed = expandBoolSchema(property), true
			}
		}
	}
	if !changed {
		return schema
	}
	// Neither Marshal can fail, since all the values were just parsed as JSON.
	if properties != nil {
		keywords["properties"], _ = json.Marshal(properties)
	}
	schema, _ = json.Marshal(keywords)
	return schema
}

// expandBoolSchema converts the boolean schemas true and false to their object forms.
func expandBoolSchema(schema json.RawMessage) json.RawMessage {
	switch string(schema) {
	case "true":
		return json.RawMessage(`{}`)
	case "false":
		return json.RawMessage(`{"not":{}}`)
	}
	return schema
}
