package gitea

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

const pageSize = 50

// listAll reads every page of a list. A short page does not end it, since a server may have a lower limit, or hide some items.
// It ends at the total that the server gives, or at a page with nothing new, which also covers the routes that ignore the page.
func listAll[T any](id func(*T) int64, fetch func(sdk.ListOptions) ([]*T, *sdk.Response, error)) ([]*T, error) {
	var all []*T
	seen := map[int64]bool{}
	for page := 1; page <= forgehttp.MaxPages; page++ {
		items, response, err := fetch(sdk.ListOptions{Page: page, PageSize: pageSize})
		if err != nil {
			return nil, forgehttp.Failure(err)
		}
		before := len(all)
		for _, item := range items {
			if item != nil && !seen[id(item)] {
				seen[id(item)] = true
				all = append(all, item)
			}
		}
		if len(all) == before || reachesTotal(response, len(all)) {
			return all, nil
		}
	}
	return nil, forgehttp.Errorf(forge.Unavailable, "a list from the forge has more than %d pages", forgehttp.MaxPages)
}

func reachesTotal(response *sdk.Response, count int) bool {
	if response == nil {
		return false
	}
	total, err := strconv.Atoi(response.Header.Get("X-Total-Count"))
	return err == nil && count >= total
}

// get decodes the answer to a GET into answer.
func (c *client) get(ctx context.Context, address string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return forgehttp.Failure(err)
	}
	response, err := c.http().Do(request)
	if err != nil {
		return forgehttp.Failure(err)
	}
	defer response.Body.Close()
	return forgehttp.Failure(json.NewDecoder(response.Body).Decode(answer))
}

func pageQuery(at sdk.ListOptions) string {
	return "&page=" + strconv.Itoa(at.Page) + "&limit=" + strconv.Itoa(at.PageSize)
}
