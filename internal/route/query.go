package route

import (
	"fmt"
	"net/url"
	"reflect"
	"strings"
)

// encodeQuery writes the fields that have a query tag as the API reads them. A list's items are joined by commas.
func encodeQuery(query any) url.Values {
	encoded, value := url.Values{}, reflect.ValueOf(query)
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, tagged := field.Tag.Lookup("query")
		given := value.FieldByIndex(field.Index)
		if !tagged || given.IsZero() {
			continue
		}
		if text := queryText(given); text != "" {
			encoded.Set(name, text)
		}
	}
	return encoded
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
