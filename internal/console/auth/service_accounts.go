package auth

import (
	"context"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// AddServiceAccount adds an account for a program. It has roles as a user has, but only tokens to act with.
func (s *Service) AddServiceAccount(ctx context.Context, actor record.Actor, name, password string, rights record.Rights) error {
	if err := Require(actor, record.Admin, ""); err != nil {
		return err
	}
	if password != "" {
		return fault.Field("password", "a service account cannot log in, so it has no password")
	}
	if err := checkServiceRights(rights); err != nil {
		return err
	}
	account, e, err := newAccount(actor, strings.TrimSpace(name), rights)
	if err != nil {
		return err
	}
	account.Service, account.AddedBy, e.Action = true, actor.Name, record.AddServiceAccount
	return orTaken(s.store.AddUser(ctx, account, e), account.Name)
}

// checkServiceRights keeps a program from managing the team, or its token could make itself a second person.
func checkServiceRights(r record.Rights) error {
	if r.Role == record.Admin {
		return fault.Field("role", "a service account cannot be an admin of all apps: make it one of single apps")
	}
	return nil
}

// IssueServiceToken makes a token with the rights of a service account.
func (s *Service) IssueServiceToken(ctx context.Context, actor record.Actor, account, name string, terms record.TokenTerms) (
	token record.Token, secret string, err error,
) {
	user, err := s.User(ctx, actor, account)
	switch {
	case err != nil:
		return token, "", err
	case !user.Service:
		return token, "", fault.Field("user", "%s is a person, and makes their own tokens on their account page", user.Name)
	case user.Disabled:
		return token, "", fault.New(fault.Conflict, "user %q is disabled", user.Name)
	case terms.Scope != "" || terms.SkipsApproval:
		return token, "", fault.Field("scope", "the only scope is tiers, and it needs an app")
	}
	return s.issue(ctx, actor, record.Token{Name: strings.TrimSpace(name), User: user.Name, TokenTerms: terms})
}

// serviceActor has behind it the people who may hold the token: whoever added the account, and whoever issued that.
func serviceActor(account record.User, token record.Token) record.Actor {
	actor := actorOf(account)
	actor.Via, actor.Service = token.Name, true
	if account.AddedBy != bootstrapName {
		actor.Behind = append(actor.Behind, account.AddedBy)
	}
	actor.Behind = append(actor.Behind, token.IssuedBy)
	return actor
}
