package client

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
)

// All is the value of limit that makes List read every item.
const All = 0

// List reads pages until it has limit items or the list ends.
func List[T any](ctx context.Context, c *Client, r route.Request[route.None, control.Page[T]], limit int) ([]T, error) {
	items := []T{}
	page := control.PageRequest{Limit: control.MaxPageSize}
	for {
		if limit > All {
			page.Limit = min(control.MaxPageSize, limit-len(items))
		}
		more, header, err := exchange[[]T](ctx, c, route.Page(r, page).Target, route.None{})
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
		page.Cursor = header.Get("X-Next-Cursor")
		if page.Cursor == "" || len(items) == limit {
			return items, nil
		}
	}
}
