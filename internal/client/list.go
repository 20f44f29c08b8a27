package client

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/belay/belay/internal/control"
)

// All is the limit that reads a list to its end.
const All = 0

// List reads pages until it has limit items or the list ends. Empty values of the query are left out.
func List[T any](ctx context.Context, c *Client, path string, query url.Values, limit int) ([]T, error) {
	page := url.Values{}
	maps.Copy(page, query)
	maps.DeleteFunc(page, func(name string, _ []string) bool { return page.Get(name) == "" })
	items := []T{}
	for {
		size := control.MaxPageSize
		if limit > All {
			size = min(size, limit-len(items))
		}
		page.Set("limit", strconv.Itoa(size))
		more, header, err := exchange[[]T](ctx, c, http.MethodGet, path+"?"+page.Encode(), nil)
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
		page.Set("cursor", header.Get("X-Next-Cursor"))
		if page.Get("cursor") == "" || len(items) == limit {
			return items, nil
		}
	}
}
