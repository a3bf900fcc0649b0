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
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Client calls one console with one token.
type Client struct {
	base, token string
	http        *http.Client
}

// Error is a console's refusal.
type Error struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Version is the live release, when others have changed the same rules.
	Version int64               `json:"version"`
	By      []record.AuditEntry `json:"by"` // who did, and why
	// OutsideFile means that they did so outside the rule file, since its last apply.
	OutsideFile bool `json:"outsideFile"`
}

func (e *Error) Error() string { return e.Detail }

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

type object = map[string]any

// query holds a call's parameters: strings, whole numbers and times. Zero values are left out.
type query map[string]any

func (q query) String() string {
	values := url.Values{}
	for name, value := range q {
		switch v := value.(type) {
		case string:
			if v != "" {
				values.Set(name, v)
			}
		case int64:
			if v != 0 {
				values.Set(name, strconv.FormatInt(v, 10))
			}
		case time.Time:
			if !v.IsZero() {
				values.Set(name, v.Format(time.RFC3339Nano))
			}
		}
	}
	return "?" + values.Encode()
}

func appPath(app, rest string) string { return "/apps/" + url.PathEscape(app) + rest }

func get[T any](ctx context.Context, c *Client, path string, q query) (T, error) {
	return call[T](ctx, c, http.MethodGet, path+q.String(), nil)
}

// do is a call whose answer says nothing but that it worked.
func do(ctx context.Context, c *Client, method, path string, body any) error {
	_, err := call[struct{}](ctx, c, method, path, body)
	return err
}

func call[T any](ctx context.Context, c *Client, method, path string, body any) (answer T, err error) {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return answer, err
		}
	}
	resp, err := c.send(ctx, c.http, method, path, &payload)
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
	req, err := http.NewRequestWithContext(ctx, method, c.base+"/api/v1"+path, payload)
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
	refusal := new(Error)
	if resp.Header.Get("Content-Type") == "application/problem+json" && json.NewDecoder(resp.Body).Decode(refusal) == nil {
		return refusal
	}
	return fmt.Errorf("%s answered with HTTP %d, and not as a Sluice console does: check --console", c.base, resp.StatusCode)
}

// RefusedWith reports whether err is a console's refusal with that status.
func RefusedWith(err error, status int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == status
}
