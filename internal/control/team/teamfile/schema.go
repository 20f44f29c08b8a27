package teamfile

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay/belay/internal/jsonx"
)

// anchorPrefix marks top-level keys that are ignored, so that a file can define YAML anchors under them.
const anchorPrefix = "x-"

var teamSchema = sync.OnceValue(func() *huma.Schema {
	schema := schemaOf[Team]()
	schema.Title = Name
	schema.Extensions = map[string]any{
		"$schema":           "https://json-schema.org/draft/2020-12/schema",
		"patternProperties": map[string]bool{"^" + anchorPrefix: true},
	}
	entry := func(list string) *huma.Schema { return schema.Properties[list].Items }
	// The file has names and paths where the API has ids and contents.
	for list, fields := range map[string][]string{
		"connections": {"inboundAgentId", "inboundProjectId", "openapi"}, "routines": {"assigneeAgentId", "projectId"},
	} {
		for _, field := range fields {
			delete(entry(list).Properties, field)
		}
	}
	entry("agents").Properties["reportsTo"].Description = "The name of the agent's manager"
	entry("agents").Properties["grants"].Items.Properties["connection"].Description = "A connection's name"
	entry("projects").Properties["repository"].Description = "A git URL, an absolute path, or a path from this file that starts with a dot"
	entry("connectors").Required = slices.DeleteFunc(slices.Clone(entry("connectors").Required), func(field string) bool {
		return field == "source"
	})
	prefix := schema.Properties["company"].Properties["issuePrefix"]
	prefix.PatternDescription = "up to 10 ASCII letters and digits, starting with a letter"
	prefix.PrecomputeMessages()
	entry("budgets").Required = []string{"name"}
	return schema
})

var lockSchema = sync.OnceValue(schemaOf[Lock])

func schemaOf[T any]() *huma.Schema {
	registry := huma.NewMapRegistry("#/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return path.Base(t.PkgPath()) + huma.DefaultSchemaNamer(t, hint)
	})
	return jsonx.Inline(registry, registry.Schema(reflect.TypeFor[T](), true, ""))
}

// Schema is the JSON Schema of belay.yaml.
func Schema() ([]byte, error) {
	text, err := json.MarshalIndent(teamSchema(), "", "  ")
	return append(text, '\n'), err
}
