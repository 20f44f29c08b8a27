package github

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

// variables are those of any of the client's GraphQL operations.
type variables struct {
	ID     string `json:"id,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Name   string `json:"name,omitempty"`
	Number int64  `json:"number,omitempty"`
}

// graphQL runs an operation and decodes its data into data. GraphQL reports a failure inside an answer whose status is 200.
func (c *client) graphQL(ctx context.Context, repo forge.Repo, query string, values variables, data any) error {
	api := c.api(repo)
	request, err := api.NewRequest(ctx, http.MethodPost, c.graphQLURL, struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{query, values})
	if err != nil {
		return forgehttp.Failure(err)
	}
	var answer struct {
		Data   json.RawMessage
		Errors []struct{ Type, Message string }
	}
	response, err := api.Do(request, &answer)
	if err != nil {
		return forgehttp.Failure(err)
	}
	if len(answer.Errors) == 0 {
		return forgehttp.Failure(json.Unmarshal(answer.Data, data))
	}
	failure, cause := answer.Errors[0], forge.Unavailable
	switch failure.Type {
	case "RATE_LIMITED", "RATE_LIMIT":
		return c.server.Limit(response.Header, failure.Message)
	case "NOT_FOUND":
		cause = forge.NotFound
	case "FORBIDDEN", "INSUFFICIENT_SCOPES":
		cause = forge.Forbidden
	case "UNPROCESSABLE":
		cause = forge.Refused
	}
	return forgehttp.Errorf(cause, "%s (from GitHub's GraphQL API)", failure.Message)
}
