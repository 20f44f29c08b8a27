package route

import (
	"fmt"
	"net/url"
	"reflect"
	"strings"
)

// encodeQuery encodes a struct's fields that have a query tag as query parameters, in the format that the API parses. A
// list's items are joined by commas.
func encodeQuery(query any) url.Values {
	encoded := url.Values{}
	addFields(encoded, reflect.ValueOf(query))
	return encoded
}

// addFields adds a struct's query fields to encoded. It recurses into embedded structs and does not use
// reflect.VisibleFields, which skips shadowed fields. For example, the embedded struct run.Part shadows its own field named
// Part.
func addFields(encoded url.Values, value reflect.Value) {
	for i := range value.NumField() {
		field, given := value.Type().Field(i), value.Field(i)
		name, tagged := field.Tag.Lookup("query")
		switch {
		case field.Anonymous:
			addFields(encoded, given)
		case tagged && !given.IsZero() && queryText(given) != "":
			encoded.Set(name, queryText(given))
		}
	}
}

func queryText(value reflect.Value) string {
	if value.Kind() != reflect.Slice {
		return fmt.Sprint(value)
	}
	var items []string
	for _, item := range value.Seq2() {
		items = append(items, fmt.Sprint(item))
	}
	return strings.Join(items, ",")
}
