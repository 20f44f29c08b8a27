// Package client calls Belay's REST API, with the server's own types.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// Client calls one server with one token.
type Client struct {
	url, token string
	http       *http.Client
}

// New makes a client of the server at baseURL.
func New(baseURL, token string) *Client {
	return &Client{url: strings.TrimRight(baseURL, "/"), token: token, http: &http.Client{
		// The API never redirects, and the token is for this server only.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Call makes a request that has no body. An error response is returned as a *fault.Error.
func Call[Out any](ctx context.Context, c *Client, r route.Request[route.None, Out]) (Out, error) {
	return Send(ctx, c, r, route.None{})
}

// Send makes a request with a JSON body. An error response is returned as a *fault.Error.
func Send[Body, Out any](ctx context.Context, c *Client, r route.Request[Body, Out], body Body) (Out, error) {
	result, _, err := exchange[Out](ctx, c, r.Target, body)
	return result, err
}

func exchange[Out any](ctx context.Context, c *Client, to route.Target, body any) (result Out, _ http.Header, err error) {
	var content []byte
	if _, empty := body.(route.None); !empty {
		if content, err = json.Marshal(body); err != nil {
			return result, nil, err
		}
	}
	response, err := c.Open(ctx, to, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(content))
	if err != nil {
		return result, nil, err
	}
	defer response.Body.Close()
	result, err = decode[Out](response)
	return result, response.Header, err
}

// Upload makes a request whose body is a multipart form of the given content type.
func Upload[Body, Out any](ctx context.Context, c *Client, r route.Request[Body, Out], contentType string, form io.Reader) (Out, error) {
	response, err := c.Open(ctx, r.Target, http.Header{"Content-Type": {contentType}}, form)
	if err != nil {
		var none Out
		return none, err
	}
	defer response.Body.Close()
	return decode[Out](response)
}

func decode[T any](response *http.Response) (result T, err error) {
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		return result, fault.New(fault.Unavailable, "cannot read the server's answer: %w", err)
	}
	return result, nil
}

// Open makes any request, and returns the response if it is a success. The caller closes its body.
func (c *Client) Open(ctx context.Context, to route.Target, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, to.Method, c.url+to.URL(), body)
	if err != nil || request.URL.Host == "" {
		return nil, fault.New(fault.Usage, "%q is not a server's URL; write it as http://HOST:PORT", c.url)
	}
	if header != nil {
		request.Header = header
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fault.New(fault.Unavailable, "cannot reach the server at %s: %w; check that it is running", c.url, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	refusal, err := decode[fault.Error](response)
	if err != nil || refusal.Code == "" {
		return nil, fault.New(fault.Unavailable, "%s answered %s, and not as Belay does; check BELAY_URL", c.url, response.Status)
	}
	return nil, &refusal
}
