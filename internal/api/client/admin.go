package client

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Apps lists the apps that the token may view.
func (c *Client) Apps(ctx context.Context) ([]record.AppStatus, error) {
	answer, err := get[struct{ Apps []record.AppStatus }](ctx, c, "/apps", nil)
	return answer.Apps, err
}

// CreateApp adds an app with no release, unless it exists.
func (c *Client) CreateApp(ctx context.Context, app string) error {
	if err := do(ctx, c, http.MethodPost, "/apps", object{"name": app}); !RefusedWith(err, http.StatusConflict) {
		return err
	}
	return nil
}

// Archive closes an app to changes.
func (c *Client) Archive(ctx context.Context, app, reason string) error {
	return do(ctx, c, http.MethodPost, appPath(app, "/archive"), object{"reason": reason})
}

// Restore opens an archived app again.
func (c *Client) Restore(ctx context.Context, app, reason string) error {
	return do(ctx, c, http.MethodPost, appPath(app, "/restore"), object{"reason": reason})
}

// Traffic returns one series, in steps of at least step.
func (c *Client) Traffic(ctx context.Context, app string, series record.Series, from, to time.Time, step time.Duration) (record.Traffic, error) {
	return get[record.Traffic](ctx, c, appPath(app, "/traffic"),
		query{string(series.Kind): series.Name, "from": from, "to": to, "step": int64(step / time.Second)})
}

// SigningKey returns the public key that instances check releases against.
func (c *Client) SigningKey(ctx context.Context) (string, error) {
	answer, err := get[struct{ Key string }](ctx, c, "/signing-key", nil)
	return answer.Key, err
}

// Tokens lists the tokens that the caller may revoke.
func (c *Client) Tokens(ctx context.Context) ([]record.Token, error) {
	answer, err := get[struct{ Tokens []record.Token }](ctx, c, "/tokens", nil)
	return answer.Tokens, err
}

// IssuedToken is a token with its secret, which the console gives only once.
type IssuedToken struct {
	record.Token
	Secret string `json:"token"`
}

// IssueToken makes a token for an app's instances.
func (c *Client) IssueToken(ctx context.Context, app, name string) (IssuedToken, error) {
	return call[IssuedToken](ctx, c, http.MethodPost, "/tokens", object{"app": app, "name": name})
}

// RevokeToken ends a token at once.
func (c *Client) RevokeToken(ctx context.Context, id int64) error {
	return do(ctx, c, http.MethodDelete, "/tokens/"+strconv.FormatInt(id, 10), nil)
}

// Users lists the team.
func (c *Client) Users(ctx context.Context) ([]record.User, error) {
	answer, err := get[struct{ Users []record.User }](ctx, c, "/users", nil)
	return answer.Users, err
}

type link struct{ Link string }

// AddUser returns the one-time link at which the new user chooses a password.
func (c *Client) AddUser(ctx context.Context, name string, rights record.Rights) (string, error) {
	answer, err := call[link](ctx, c, http.MethodPost, "/users", object{"name": name, "role": rights.Role, "apps": rights.Apps})
	return answer.Link, err
}

// ChangeUser reads a user, and stores what change makes of their rights and Disabled.
func (c *Client) ChangeUser(ctx context.Context, name string, change func(*record.User)) error {
	users, err := c.Users(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(users, func(u record.User) bool { return strings.EqualFold(u.Name, name) })
	if i < 0 {
		return fmt.Errorf("there is no user %q", name)
	}
	user := &users[i]
	base := user.Standing()
	base.Apps = maps.Clone(base.Apps)
	change(user)
	edit := record.UserEdit{Rights: user.Rights, Disabled: &user.Disabled, Base: &base}
	return do(ctx, c, http.MethodPut, "/users/"+url.PathEscape(user.Name), edit)
}

// PasswordLink returns a one-time link at which a user chooses a new password.
func (c *Client) PasswordLink(ctx context.Context, name string) (string, error) {
	answer, err := call[link](ctx, c, http.MethodPost, "/users/"+url.PathEscape(name)+"/password-link", nil)
	return answer.Link, err
}
