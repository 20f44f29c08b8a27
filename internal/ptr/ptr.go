// Package ptr converts between values and the pointers that stand for optional fields.
package ptr

import "reflect"

// NonZero returns a pointer to v, or nil if v is the zero value.
func NonZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// Value returns what p points to, or the zero value if p is nil.
func Value[T any](p *T) (v T) {
	Set(&v, p)
	return v
}

// Set copies *from to *to, unless from is nil.
func Set[T any](to, from *T) {
	if from != nil {
		*to = *from
	}
}

// SetFields calls Set for each pointer field of the struct patch, with the field of the same name in *to.
// It panics if *to has no such field.
func SetFields[T any](to *T, patch any) {
	target, given := reflect.ValueOf(to).Elem(), reflect.ValueOf(patch)
	for _, field := range reflect.VisibleFields(given.Type()) {
		if from := given.FieldByIndex(field.Index); from.Kind() == reflect.Pointer && !from.IsNil() {
			target.FieldByName(field.Name).Set(from.Elem())
		}
	}
}
