// Package client calls Belay's REST API, with the server's own types.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// Client is one caller of one server.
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

// Path fills each %s of a route with one escaped segment.
func Path(route string, segments ...string) string {
	escaped := make([]any, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
	}
	return fmt.Sprintf(route, escaped...)
}

// Get reads one thing.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return Send[T](ctx, c, http.MethodGet, path, nil)
}

// Post is Send with that method.
func Post[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	return Send[T](ctx, c, http.MethodPost, path, body)
}

// Send makes a request with a JSON body, or with none if body is nil. The server's refusal is a *fault.Error.
func Send[T any](ctx context.Context, c *Client, method, path string, body any) (T, error) {
	result, _, err := exchange[T](ctx, c, method, path, body)
	return result, err
}

func exchange[T any](ctx context.Context, c *Client, method, path string, body any) (result T, _ http.Header, err error) {
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return result, nil, err
		}
	}
	response, err := c.Open(ctx, method, path, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(content))
	if err != nil {
		return result, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	result, err = Decode[T](response)
	return result, response.Header, err
}

// Decode reads a response's JSON body.
func Decode[T any](response *http.Response) (result T, err error) {
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		return result, fault.New(fault.Unavailable, "cannot read the server's answer: %w", err)
	}
	return result, nil
}

// Open makes any request, and returns the response if it is a success. The caller closes its body.
func (c *Client) Open(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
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
	refusal, err := Decode[fault.Error](response)
	if err != nil || refusal.Code == "" {
		return nil, fault.New(fault.Unavailable, "%s answered %s, and not as Belay does; check BELAY_URL", c.url, response.Status)
	}
	return nil, &refusal
}
