package client

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Apps lists the apps that the token may view.
func (c *Client) Apps(ctx context.Context) ([]record.AppStatus, error) {
	answer, err := get(ctx, c, api.ListApps, none)
	return answer.Apps, err
}

// CreateApp adds an app with no release, unless it exists.
func (c *Client) CreateApp(ctx context.Context, app string) error {
	err := do(ctx, c, api.CreateApp, none, api.NewApp{Name: app})
	if RefusedWith(err, http.StatusConflict) {
		return nil
	}
	return err
}

// Archive closes an app to changes.
func (c *Client) Archive(ctx context.Context, app, reason string) error {
	return do(ctx, c, api.ArchiveApp, api.OfApp{App: app}, api.Reason{Reason: reason})
}

// Restore opens an archived app again.
func (c *Client) Restore(ctx context.Context, app, reason string) error {
	return do(ctx, c, api.RestoreApp, api.OfApp{App: app}, api.Reason{Reason: reason})
}

// Traffic returns one series, in steps of at least step.
func (c *Client) Traffic(ctx context.Context, app string, series record.Series, from, to time.Time, step time.Duration) (record.Traffic, error) {
	params := api.TrafficParams{App: app, From: given(from), To: given(to), Step: int64(step / time.Second)}
	switch series.Kind {
	case record.ResourceSeries:
		params.Resource = series.Name
	case record.RuleSeries:
		params.Rule = series.Name
	case record.InstanceSeries:
		params.Instance = series.Name
	}
	return get(ctx, c, api.GetTraffic, params)
}

// SigningKey returns the public key that instances check releases against.
func (c *Client) SigningKey(ctx context.Context) (string, error) {
	answer, err := get(ctx, c, api.GetSigningKey, none)
	return answer.Key, err
}

// Tokens lists the tokens that the caller may revoke.
func (c *Client) Tokens(ctx context.Context) ([]record.Token, error) {
	answer, err := get(ctx, c, api.ListTokens, none)
	return answer.Tokens, err
}

// IssueToken makes a token for an app's instances, or for its tier table.
func (c *Client) IssueToken(ctx context.Context, app, name string, terms record.TokenTerms) (api.IssuedToken, error) {
	return ask(ctx, c, api.IssueToken, none, api.NewToken{App: app, Name: name, TokenTerms: terms})
}

// RevokeToken ends a token at once.
func (c *Client) RevokeToken(ctx context.Context, id int64) error {
	return do(ctx, c, api.RevokeToken, api.ByID{ID: id}, none)
}

// Users lists the team.
func (c *Client) Users(ctx context.Context) ([]record.User, error) {
	answer, err := get(ctx, c, api.ListUsers, none)
	return answer.Users, err
}

// AddUser returns the one-time link at which the new user chooses a password.
func (c *Client) AddUser(ctx context.Context, name string, rights record.Rights) (string, error) {
	answer, err := ask(ctx, c, api.AddUser, none, api.NewUser{Name: name, Rights: rights})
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
	return do(ctx, c, api.UpdateUser, api.ByName{Name: user.Name}, edit)
}

// PasswordLink returns a one-time link at which a user chooses a new password.
func (c *Client) PasswordLink(ctx context.Context, name string) (string, error) {
	answer, err := ask(ctx, c, api.IssuePasswordLink, api.ByName{Name: name}, none)
	return answer.Link, err
}
