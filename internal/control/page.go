package control

import (
	"context"
	"encoding/base64"
	"math"
	"strconv"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// The sizes of a page.
const (
	DefaultPageSize = 50
	MaxPageSize     = 500
)

// PageRequest asks for one page of a list.
type PageRequest struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"500" default:"50" doc:"How many to return"`
	Cursor string `query:"cursor" maxLength:"200" doc:"X-Next-Cursor of the page before"`
}

// Page is a piece of a list. Next is empty on the last one.
type Page[T any] struct {
	Items []T
	Next  string
}

var errBadCursor = fault.New(fault.Invalid, "cursor is not one that this list gave; pass the last page's next cursor unchanged")

// Fetch is how many rows to read: one more than the page, to learn whether another follows.
func (p PageRequest) Fetch() int64 { return int64(p.size()) + 1 }

func (p PageRequest) size() int {
	if p.Limit <= 0 {
		return DefaultPageSize
	}
	return min(p.Limit, MaxPageSize)
}

// ID is the id in the cursor, or first if there is no cursor.
func (p PageRequest) ID(first string) (string, error) {
	if p.Cursor == "" {
		return first, nil
	}
	key, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil {
		return "", errBadCursor
	}
	id, err := uuid.ParseBytes(key)
	if err != nil {
		return "", errBadCursor
	}
	return id.String(), nil
}

// Highest is the starting position for a list that is sorted by descending number.
const Highest = math.MaxInt64

// Number is the number in the cursor, or first if there is no cursor.
func (p PageRequest) Number(first int64) (int64, error) {
	if p.Cursor == "" {
		return first, nil
	}
	key, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil {
		return 0, errBadCursor
	}
	number, err := strconv.ParseInt(string(key), 10, 64)
	if err != nil || number < 0 {
		return 0, errBadCursor
	}
	return number, nil
}

// NumberKey formats a number as a row's sort key, for NewPage and Cursor.
func NumberKey(number int64) string { return strconv.FormatInt(number, 10) }

// Cursor encodes a row's sort key as an opaque cursor.
func Cursor(key string) string { return base64.RawURLEncoding.EncodeToString([]byte(key)) }

// NewPage makes a page of the Fetch() rows that a query returned. view gives a row's
// public form and the key that orders it.
func NewPage[R, T any](p PageRequest, rows []R, view func(R) (T, string)) Page[T] {
	page := Page[T]{Items: make([]T, 0, len(rows))}
	var last string
	for _, row := range rows[:min(len(rows), p.size())] {
		item, key := view(row)
		page.Items = append(page.Items, item)
		last = key
	}
	if len(rows) > p.size() {
		page.Next = Cursor(last)
	}
	return page
}

// ByID is a query for the rows that belong to ownerID (such as a company or an issue) and come after a given id, oldest first.
type ByID[R any] func(ctx context.Context, ownerID, after string, limit int64) ([]R, error)

// ListOf returns a page of the rows that belong to ownerID. The caller must already have checked access to that owner.
func ListOf[R, T any](ctx context.Context, ownerID string, p PageRequest, query ByID[R], view func(R) (T, string)) (Page[T], error) {
	after, err := p.ID("")
	if err != nil {
		return Page[T]{}, err
	}
	rows, err := query(ctx, ownerID, after, p.Fetch())
	return NewPage(p, rows, view), err
}

// List returns a page of what belongs to a company.
func List[R, T any](
	ctx context.Context, s *store.Store, actor Actor, companyID string, p PageRequest, query ByID[R], view func(R) (T, string),
) (Page[T], error) {
	if err := actor.RequireCompany(ctx, s, companyID); err != nil {
		return Page[T]{}, err
	}
	return ListOf(ctx, companyID, p, query, view)
}

// All reads every page of a list.
func All[T any](
	ctx context.Context, actor Actor, ownerID string, list func(context.Context, Actor, string, PageRequest) (Page[T], error),
) (all []T, _ error) {
	for p := (PageRequest{Limit: MaxPageSize}); ; {
		page, err := list(ctx, actor, ownerID, p)
		all = append(all, page.Items...)
		p.Cursor = page.Next
		if err != nil || page.Next == "" {
			return all, err
		}
	}
}

// MapRows wraps a query so that it converts each row with view, which may fail.
func MapRows[R, T any](query ByID[R], view func(R) (T, error)) ByID[T] {
	return func(ctx context.Context, ownerID, after string, limit int64) ([]T, error) {
		rows, err := query(ctx, ownerID, after, limit)
		items := make([]T, len(rows))
		for i := 0; i < len(rows) && err == nil; i++ {
			items[i], err = view(rows[i])
		}
		return items, err
	}
}
