package route

import (
	"fmt"
	"net/url"
	"reflect"
	"strings"
)

// encodeQuery writes the fields that have a query tag as the API reads them. A list's items are joined by commas.
func encodeQuery(query any) url.Values {
	encoded := url.Values{}
	addFields(encoded, reflect.ValueOf(query))
	return encoded
}

// addFields descends into embedded structs itself. reflect.VisibleFields would skip a field that an outer name shadows, as
// the embedded run.Part shadows its own field Part.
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
