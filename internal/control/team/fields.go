package team

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/jsonx"
)

// fieldsOf yields the index of each field of a struct, by its JSON name.
func fieldsOf[T any]() iter.Seq2[string, []int] {
	return func(yield func(string, []int) bool) {
		for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && !yield(name, field.Index) {
				return
			}
		}
	}
}

func fieldOf[T any](entry *T, index []int) reflect.Value {
	return reflect.ValueOf(entry).Elem().FieldByIndex(index)
}

func encoded(field reflect.Value) string {
	if field.Kind() == reflect.Slice && field.Len() == 0 {
		return "[]"
	}
	return jsonx.Encode(field.Interface())
}

// withDefaults returns entry with each omitted (zero) field set to its value in defaults.
func withDefaults[T any](entry, defaults T) T {
	for _, index := range fieldsOf[T]() {
		if field := fieldOf(&entry, index); field.IsZero() {
			field.Set(fieldOf(&defaults, index))
		}
	}
	return entry
}

// withoutDefaults clears each field that equals its default. It is the inverse of withDefaults.
func withoutDefaults[T any](entry, defaults T) T {
	for _, index := range fieldsOf[T]() {
		if field := fieldOf(&entry, index); encoded(field) == encoded(fieldOf(&defaults, index)) {
			field.SetZero()
		}
	}
	return entry
}

type differences []FieldChange

func (d differences) has(field string) bool {
	return slices.ContainsFunc(d, func(c FieldChange) bool { return c.Field == field })
}

// compare reports whether a field's old and new values differ, and records the change if they do. from and to are those
// values, already formatted for display.
func (d *differences) compare(field, from, to string) (differs bool) {
	if from != to {
		*d = append(*d, FieldChange{field, from, to})
	}
	return from != to
}

// diffFields compares two entries field by field, except for the fields in skip. It returns a patch with want's value for
// each field that differs, and the same differences formatted for people.
func diffFields[T any](have, want T, skip ...string) (patch T, found differences) {
	for name, index := range fieldsOf[T]() {
		if from, to := fieldOf(&have, index), fieldOf(&want, index); !slices.Contains(skip, name) && encoded(from) != encoded(to) {
			fieldOf(&patch, index).Set(to)
			found = append(found, FieldChange{name, displayValue(name, from, to), displayValue(name, to, from)})
		}
	}
	return patch, found
}

func short(digest string) string { return digest[:min(len(digest), 12)] }
