// Package client calls a console's API and words the answers for a terminal.
// It retries nothing; an edit of rules is safe for its caller to repeat.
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
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
)

// Client calls one console with one token.
type Client struct {
	base, token string
	http        *http.Client
}

// New checks the console's address, but does not connect.
func New(console, token string) (*Client, error) {
	if u, err := url.Parse(console); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--console must be a URL such as http://127.0.0.1:7070, with no user or password in it")
	}
	if token = strings.TrimSpace(token); token == "" {
		return nil, errors.New("set SLUICE_TOKEN, or pass --token: an API token from the console, or its SLUICE_BOOTSTRAP_TOKEN")
	}
	return &Client{base: strings.TrimRight(console, "/"), token: token, http: &http.Client{
		Timeout: time.Minute,
		// A redirect can turn a change into a GET, which would pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// none is the parameters or the request of a call that takes none.
var none api.None

// given makes a parameter of a value whose zero stands for the console's default.
func given[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// get makes a call that has no body.
func get[P, A any](ctx context.Context, c *Client, call api.Call[P, api.None, A], params P) (A, error) {
	return ask(ctx, c, call, params, none)
}

// do makes a call for its effect alone.
func do[P, R, A any](ctx context.Context, c *Client, call api.Call[P, R, A], params P, request R) error {
	_, err := ask(ctx, c, call, params, request)
	return err
}

// ask makes a call. A console's refusal is an *api.Error.
func ask[P, R, A any](ctx context.Context, c *Client, call api.Call[P, R, A], params P, request R) (answer A, err error) {
	var payload bytes.Buffer
	if call.TakesBody() {
		if err := json.NewEncoder(&payload).Encode(request); err != nil {
			return answer, err
		}
	}
	resp, err := c.send(ctx, c.http, call.Method, call.URL(params), &payload)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if (resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusAccepted) && json.NewDecoder(resp.Body).Decode(&answer) == nil {
		return answer, nil
	}
	return answer, c.refusal(resp)
}

func (c *Client) send(ctx context.Context, with *http.Client, method, path string, payload io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, payload)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := with.Do(req)
	if err != nil {
		return nil, fmt.Errorf("no answer from the console at %s: %w", c.base, errors.Unwrap(err))
	}
	return resp, nil
}

// refusal explains an answer that is not the one asked for.
func (c *Client) refusal(resp *http.Response) error {
	refusal := new(api.Error)
	if resp.Header.Get("Content-Type") == api.ErrorContentType && json.NewDecoder(resp.Body).Decode(refusal) == nil {
		return refusal
	}
	return fmt.Errorf("%s answered with HTTP %d, and not as a Sluice console does: check --console", c.base, resp.StatusCode)
}

// RefusedWith reports whether err is a console's refusal with that status.
func RefusedWith(err error, status int) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Status == status
}
