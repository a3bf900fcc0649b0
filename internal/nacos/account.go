package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	loginTimeout = 5 * time.Second
	// renewAgainAfter spaces the attempts to renew a token that still works.
	renewAgainAfter = 30 * time.Second
	maxLoginAnswer  = 1 << 20
)

// loginPaths are tried in order, as Nacos 3 can be run without the older one.
var loginPaths = []string{"/v1/auth/users/login", "/v3/auth/user/login"}

var errNoLogin = errors.New("there is no login at this address: check the port and the context path in --nacos")

// loginClient follows no redirect, which could carry the password elsewhere.
var loginClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// account signs in over HTTP and keeps the token that gRPC requests carry. Only the server knows
// whether a request needs one, so a failed login fails no request until the server refuses that request.
type account struct {
	username, password string
	logins             singleflight.Group

	mu      sync.Mutex
	tried   bool // a login has ended, well or not
	current string
	renewAt time.Time
}

// token returns the best token there is, or "". It waits for the first login only.
func (a *account) token(ctx context.Context, at server) string {
	if a.username == "" {
		return ""
	}
	a.mu.Lock()
	tried, current, renewAt := a.tried, a.current, a.renewAt
	a.mu.Unlock()
	switch {
	case !tried:
		current, _ = a.replace(ctx, at, "") // the server may have auth off
	case current != "" && time.Now().After(renewAt):
		a.startLogin(ctx, at)
	}
	return current
}

// replace returns a token in place of one that the server has rejected.
func (a *account) replace(ctx context.Context, at server, rejected string) (string, error) {
	a.mu.Lock()
	current := a.current
	a.mu.Unlock()
	if current != rejected {
		return current, nil
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case result := <-a.startLogin(ctx, at):
		return result.Val.(string), result.Err
	}
}

// startLogin joins the login that is under way, or begins one, which outlives its caller.
func (a *account) startLogin(ctx context.Context, at server) <-chan singleflight.Result {
	return a.logins.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loginTimeout)
		defer cancel()
		granted, err := a.login(ctx, at)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.tried = true
		if err != nil {
			a.renewAt = time.Now().Add(renewAgainAfter)
			return "", fmt.Errorf("sign in as %q: %w", a.username, err)
		}
		lifetime := time.Duration(granted.Seconds) * time.Second
		a.current = granted.Token
		a.renewAt = time.Now().Add(lifetime * 4 / 5)
		return granted.Token, nil
	})
}

type grant struct {
	Token   string `json:"accessToken"`
	Seconds int64  `json:"tokenTtl"`
}

func (a *account) login(ctx context.Context, at server) (granted grant, err error) {
	for _, path := range loginPaths {
		granted, err = a.loginAt(ctx, at.httpURL+path)
		if !errors.Is(err, errNoLogin) {
			break
		}
	}
	return granted, err
}

func (a *account) loginAt(ctx context.Context, address string) (grant, error) {
	form := url.Values{"username": {a.username}, "password": {a.password}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return grant{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := loginClient.Do(req)
	if errors.Is(err, http.ErrSchemeMismatch) {
		return grant{}, errors.New("the HTTP port has no TLS: write http:// in --nacos, with --nacos-grpc-tls=on if the gRPC port has")
	}
	if err != nil {
		return grant{}, err
	}
	defer resp.Body.Close()
	var granted grant
	if json.NewDecoder(io.LimitReader(resp.Body, maxLoginAnswer)).Decode(&granted) != nil || granted.Token == "" {
		return grant{}, loginFailure(resp.StatusCode)
	}
	return granted, nil
}

// loginFailure goes by the status alone, as the body may repeat what was sent.
func loginFailure(status int) error {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("refused with HTTP %d: check --nacos-username and --nacos-password", status)
	case status == http.StatusNotFound, status == http.StatusGone, status == http.StatusNotImplemented:
		return fmt.Errorf("HTTP %d: %w", status, errNoLogin)
	case status == http.StatusInternalServerError:
		return errors.New("the server failed with HTTP 500, as it also does for a user that it does not know: its log has the cause")
	case status > http.StatusInternalServerError:
		return fmt.Errorf("the server, or a proxy before it, failed with HTTP %d: its log has the cause", status)
	}
	return fmt.Errorf("HTTP %d, and no token: check that --nacos names Nacos's own HTTP port, with https:// if that has TLS", status)
}
