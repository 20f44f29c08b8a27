package github

import (
	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

const pageSize = 100

// page says where a page starts. Only its number and cursor are taken from a Link header, never an address.
type page struct {
	gh.ListOptions
	after string
}

// listAll reads every page of a list. An item that moves to a later page meanwhile is listed once.
func listAll[T interface{ GetID() int64 }](fetch func(page) ([]T, *gh.Response, error)) ([]T, error) {
	var all []T
	seen := map[int64]bool{}
	at := page{ListOptions: gh.ListOptions{PerPage: pageSize}}
	for number := 1; number <= forgehttp.MaxPages; number++ {
		items, response, err := fetch(at)
		if err != nil {
			return nil, forgehttp.Failure(err)
		}
		before := len(all)
		for _, item := range items {
			if !seen[item.GetID()] {
				seen[item.GetID()] = true
				all = append(all, item)
			}
		}
		switch {
		case response.NextPage != 0 || response.After != "":
			at.Page, at.after = response.NextPage, response.After
		case len(items) == pageSize && len(all) > before:
			// A full last page keeps its ETag when the list grows, so its cached Link header may lack the next page.
			at.Page, at.after = number+1, ""
		default:
			return all, nil
		}
	}
	return nil, forgehttp.Errorf(forge.Unavailable, "a list from GitHub has more than %d pages", forgehttp.MaxPages)
}
