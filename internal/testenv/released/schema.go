package released

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
)

// Schema is the subset of JSON Schema that Belay's own schemas use.
type Schema struct {
	Ref                  string `json:"$ref"`
	Type                 types
	Properties           map[string]*Schema
	AdditionalProperties *Schema
	Items                *Schema
	OneOf, AnyOf         []*Schema
	Required             []string
	Enum                 []any
	Pattern              string

	MinLength, MinItems, Minimum *float64
	MaxLength, MaxItems, Maximum *float64
}

// UnmarshalJSON reads true as a schema that takes anything, and false as one that takes nothing.
func (s *Schema) UnmarshalJSON(data []byte) error {
	type plain Schema
	if open := false; json.Unmarshal(data, &open) == nil {
		if !open {
			s.Type = types{"nothing"}
		}
		return nil
	}
	return json.Unmarshal(data, (*plain)(s))
}

type types []string

func (t *types) UnmarshalJSON(data []byte) error {
	if *t = (types{""}); json.Unmarshal(data, &(*t)[0]) == nil {
		return nil
	}
	return json.Unmarshal(data, (*[]string)(t))
}

// ToolsBreak compares tools' argument schemas, by name.
func ToolsBreak(then, now map[string]*Schema) []string {
	return each("", then, now, comparison{input: true}.breaks)
}

// comparison compares an old schema with a new one. An input schema must still accept everything that it accepted, and an
// output schema must still guarantee everything that it guaranteed.
type comparison struct {
	input bool
	// then and now hold the old and the new named schemas, for resolving $ref.
	then, now map[string]*Schema
	within    []string
}

func (c comparison) breaks(at string, then, now *Schema) (broken []string) {
	switch {
	case then == nil || now == nil && c.input:
		return nil
	case now == nil:
		return []string{at + " is gone"}
	case slices.Contains(c.within, then.Ref):
		return nil
	}
	if then.Ref != "" {
		c.within, then = append(slices.Clip(c.within), then.Ref), c.then[path.Base(then.Ref)]
	}
	if now.Ref != "" {
		now = c.now[path.Base(now.Ref)]
	}
	for how, is := range c.changes(then, now) {
		if is {
			broken = append(broken, at+" "+how)
		}
	}
	return slices.Concat(broken, each(at, then.Properties, now.Properties, c.breaks), c.choices(at, then, now),
		c.breaks(at+"[]", then.Items, now.Items), c.breaks(at+" *", then.AdditionalProperties, now.AdditionalProperties))
}

// choices compares two lists of alternatives by position. An input may gain an alternative at the end, and an output may
// lose its last.
func (c comparison) choices(at string, then, now *Schema) (broken []string) {
	was, is := slices.Concat(then.OneOf, then.AnyOf), slices.Concat(now.OneOf, now.AnyOf)
	wide, narrow := was, is
	if c.input {
		wide, narrow = is, was
	}
	if len(wide) > 0 && (len(narrow) == 0 || len(narrow) > len(wide)) {
		return []string{at + " has other forms"}
	}
	for i := range min(len(was), len(is)) {
		broken = append(broken, c.breaks(fmt.Sprint(at, " form ", i+1), was[i], is[i])...)
	}
	return broken
}

func (c comparison) changes(then, now *Schema) map[string]bool {
	retyped := fmt.Sprint("was ", then.Type, " and is ", now.Type)
	if !c.input {
		return map[string]bool{
			retyped:                      !admits(then.Type, now.Type),
			"may leave out a field":      !covers(now.Required, then.Required),
			"has lost one of its values": len(now.Enum) > 0 && !covers(now.Enum, then.Enum),
		}
	}
	return map[string]bool{
		retyped:                      !admits(now.Type, then.Type),
		"requires more":              !covers(then.Required, now.Required),
		"has lost one of its values": !admits(now.Enum, then.Enum),
		"has a new pattern":          now.Pattern != "" && now.Pattern != then.Pattern,
		"has a higher minimum": tighter(then.MinLength, now.MinLength, 1) ||
			tighter(then.MinItems, now.MinItems, 1) || tighter(then.Minimum, now.Minimum, 1),
		"has a lower maximum": tighter(then.MaxLength, now.MaxLength, -1) ||
			tighter(then.MaxItems, now.MaxItems, -1) || tighter(then.Maximum, now.Maximum, -1),
	}
}

func covers[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(one T) bool { return !slices.Contains(all, one) })
}

// admits is like covers, but an empty list means that every value is allowed.
func admits[T comparable](wide, narrow []T) bool {
	return len(wide) == 0 || len(narrow) > 0 && covers(wide, narrow)
}

func tighter(then, now *float64, direction float64) bool {
	return now != nil && (then == nil || (*now-*then)*direction > 0)
}
