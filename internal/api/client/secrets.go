package client

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// KeyStatus says which signing key each instance goes by.
func (c *Client) KeyStatus(ctx context.Context) (record.KeyStatus, error) {
	return get(ctx, c, api.GetKeyStatus, none)
}

// ReplaceKey makes a new signing key. It names the old one, so that a call that is sent twice replaces one key.
func (c *Client) ReplaceKey(ctx context.Context, reason string, cutOff bool) (record.KeyStatus, error) {
	before, err := c.KeyStatus(ctx)
	if err != nil {
		return before, err
	}
	return ask(ctx, c, api.ReplaceSigningKey, none, record.KeyReplacement{Reason: reason, Old: before.Key, CutOff: cutOff})
}

var keyAdvice = map[record.KeyState]string{
	record.KeyUnknown:  "takes no release from this console; restart it with the key as --trust",
	record.KeyTooOld:   "cannot follow a new key if it has --trust; upgrade it",
	record.KeyBehind:   "has not moved yet",
	record.KeyOldTrust: "has moved, but its --trust names an old key; change the flag",
}

// KeyStatusText gives the key and a row for each instance.
func KeyStatusText(s record.KeyStatus) string {
	moved := len(s.In(record.KeyCurrent)) + len(s.In(record.KeyOldTrust))
	text := fmt.Sprintf("key %s\non %d of %d instances; those with only Nacos are not known\n", s.Key, moved, len(s.Instances))
	if len(s.NotInNacos) > 0 {
		text += "not yet in Nacos: " + line(strings.Join(s.NotInNacos, ", ")) + "\n"
	}
	if len(s.Instances) == 0 {
		return text
	}
	return text + "\n" + table("APP INSTANCE STATE KEY NOTES", s.Instances, func(i record.KeyHolder) []any {
		return []any{i.App, i.ID, i.Presence, i.Key, keyAdvice[i.Key]}
	})
}

// ServiceAccounts lists the accounts of programs.
func (c *Client) ServiceAccounts(ctx context.Context) ([]record.User, error) {
	users, err := c.Users(ctx)
	return slices.DeleteFunc(users, func(u record.User) bool { return !u.Service }), err
}

// AddServiceAccount adds an account for a program.
func (c *Client) AddServiceAccount(ctx context.Context, name string, rights record.Rights) error {
	return do(ctx, c, api.AddUser, none, api.NewUser{Name: name, Rights: rights, Service: true})
}

// IssueServiceToken makes a token with the rights of a service account.
func (c *Client) IssueServiceToken(ctx context.Context, account, name string, terms record.TokenTerms) (api.IssuedToken, error) {
	return ask(ctx, c, api.IssueToken, none, api.NewToken{User: account, Name: name, TokenTerms: terms})
}

func expiryCell(t record.Token) any {
	switch {
	case t.Expired:
		return cell(t.Expires) + " (expired)"
	case t.ExpiresSoon(time.Now()):
		return cell(t.Expires) + " (soon)"
	}
	return timeCell(t.Expires)
}
