package org

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/jsonx"
)

// A field that is added to only one of the two structs would be dropped by belay do and belay export, or panic in a patch.
func TestAnAgentAndItsPatchHaveTheSameFields(t *testing.T) {
	setByBelay := []string{"ID", "CompanyID", "Status", "CreatedAt", "UpdatedAt"}
	describe := func(of reflect.Type) (fields []string) {
		for _, field := range reflect.VisibleFields(of) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			kind := strings.TrimPrefix(field.Type.String(), "*")
			if field.Type == reflect.TypeFor[jsonx.Clearable]() {
				kind = "string"
			}
			if name != "" && !slices.Contains(setByBelay, field.Name) {
				fields = append(fields, field.Name+" "+name+" "+kind)
			}
		}
		slices.Sort(fields)
		return fields
	}
	if agent, patch := describe(reflect.TypeFor[Agent]()), describe(reflect.TypeFor[AgentPatch]()); !slices.Equal(agent, patch) {
		t.Errorf("Agent has\n%q\nand AgentPatch has\n%q", agent, patch)
	}
}
