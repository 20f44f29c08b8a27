package audit

import (
	"context"
	"reflect"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
)

// RecordUpdate appends an "updated" entry for the subject, listing the fields that are set in patch.
func RecordUpdate(ctx context.Context, tx *store.Tx, actor control.Actor, subject Subject, patch any) error {
	return Record(ctx, tx, actor, subject, "updated", Changed{Fields: SetFieldNames(patch)})
}

// SetFieldNames lists, by their JSON names, the fields of a struct that are not zero.
func SetFieldNames(patch any) []string {
	value := reflect.ValueOf(patch)
	given := []string{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && !value.FieldByIndex(field.Index).IsZero() {
			given = append(given, name)
		}
	}
	return given
}
