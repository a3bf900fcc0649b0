package auth

import (
	"context"
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
)

const (
	tokenPrefix   = "sluice_" // lets secret scanners find one
	bootstrapName = record.BootstrapName
)

// Bearer returns who holds a token.
func (s *Service) Bearer(ctx context.Context, secret string) (record.Actor, error) {
	hash := digest(secret)
	if subtle.ConstantTimeCompare(hash, s.bootstrap) == 1 {
		return record.Actor{Name: bootstrapName, Rights: record.Rights{Role: record.Admin}, Bootstrap: true}, nil
	}
	if app, ok := s.embedded.Load(string(hash)); ok {
		name, _ := app.(string)
		return instanceOf(name, ""), nil
	}
	invalid := fault.New(fault.Unauthenticated, "the token is unknown or revoked")
	token, err := s.store.TokenByHash(ctx, hash)
	if err != nil {
		return record.Actor{}, orMissing(err, invalid)
	}
	if err := s.use(ctx, token); err != nil {
		return record.Actor{}, err
	}
	if token.Scope == record.TiersScope {
		// No user's name has a colon, so nobody can pass for the token, nor be kept from approving what it asks.
		actor := record.Actor{Name: "token:" + token.Name, Rights: record.Rights{Role: record.NoRole}}
		actor.TiersOf, actor.SkipsApproval = token.App, token.SkipsApproval
		actor.Behind = slices.Concat(token.BehindIssuer, []string{token.IssuedBy})
		return actor, nil
	}
	if token.App != "" {
		actor := instanceOf(token.App, token.Name)
		actor.TokenID = token.ID
		return actor, nil
	}
	account, err := s.store.Account(ctx, token.User)
	if err != nil {
		return record.Actor{}, err
	}
	if account.Disabled {
		return record.Actor{}, invalid
	}
	if account.Service {
		return serviceActor(account.User, token), nil
	}
	actor := actorOf(account.User)
	actor.Via = token.Name
	return actor, nil
}

func instanceOf(app, via string) record.Actor {
	return record.Actor{Name: app, Via: via, Rights: record.Rights{Role: record.NoRole}, InstanceOf: app}
}

// EmbeddedToken returns a token for an instance inside this process. It is stored
// nowhere, and ends with the process.
func (s *Service) EmbeddedToken(app string) string {
	secret, hash := newSecret(tokenPrefix)
	s.embedded.Store(string(hash), app)
	return secret
}

// IssueToken makes an instance token of app or, if that is "", an API token with
// the actor's own rights. Its secret is never shown again.
func (s *Service) IssueToken(ctx context.Context, actor record.Actor, app, name string) (token record.Token, secret string, err error) {
	return s.IssueTokenOn(ctx, actor, app, name, record.TokenTerms{})
}

// IssueTokenOn is IssueToken with terms, which can make it a token for the app's tier table.
func (s *Service) IssueTokenOn(ctx context.Context, actor record.Actor, app, name string, terms record.TokenTerms) (
	token record.Token, secret string, err error,
) {
	token = record.Token{Name: strings.TrimSpace(name), App: app, TokenTerms: terms}
	switch {
	case terms.Scope != "" && (terms.Scope != record.TiersScope || app == ""):
		err = fault.Field("scope", "the only scope is tiers, and it needs an app")
	case terms.SkipsApproval && terms.Scope != record.TiersScope:
		err = fault.Field("skipsApproval", "only a token for the tier table can skip approval")
	case app != "":
		if err = Require(actor, record.Admin, app); err == nil {
			_, err = s.store.App(ctx, app)
			err = orMissing(err, fault.New(fault.NotFound, "there is no app %q", app))
		}
	case actor.UserID == 0 || actor.Via != "":
		// Or a leaked token could outlive its revocation.
		err = fault.New(fault.Forbidden, "a token cannot make API tokens: log in to the console to make one")
	default:
		token.User = actor.Name
	}
	if err != nil {
		return token, "", err
	}
	return s.issue(ctx, actor, token)
}

// issue stores a token that the actor may make.
func (s *Service) issue(ctx context.Context, actor record.Actor, token record.Token) (_ record.Token, secret string, err error) {
	if !record.IsTitle(token.Name) {
		return token, "", fault.Field("name", "a token needs a name of up to 100 characters, to tell it from others")
	}
	if err := checkLife(token.ExpiresIn); err != nil {
		return token, "", err
	}
	secret, hash := newSecret(tokenPrefix)
	e := actor.Did(record.IssueToken)
	e.App, e.Subject = token.App, token.Name
	switch {
	case token.SkipsApproval:
		e.Action = record.IssueExemptToken
	case token.User != "" && token.User != actor.Name:
		e.Action, e.Subject = record.IssueServiceToken, token.User+"/"+token.Name
	}
	token.IssuedBy, token.BehindIssuer = actor.Name, actor.Behind
	token, err = s.store.AddToken(ctx, hash, token, e)
	return token, secret, err
}

// Tokens lists those that the actor may revoke: their own, and those of the apps
// or the team that they are an admin of.
func (s *Service) Tokens(ctx context.Context, actor record.Actor) ([]record.Token, error) {
	tokens, err := s.store.Tokens(ctx)
	return slices.DeleteFunc(tokens, func(t record.Token) bool {
		own := actor.UserID != 0 && t.User == actor.Name
		return !own && !actor.Can(record.Admin, t.App)
	}), err
}

// RevokeToken ends a token at once.
func (s *Service) RevokeToken(ctx context.Context, actor record.Actor, id int64) error {
	tokens, err := s.Tokens(ctx, actor)
	if err != nil {
		return err
	}
	missing := fault.New(fault.NotFound, "you have no token %d", id)
	i := slices.IndexFunc(tokens, func(t record.Token) bool { return t.ID == id })
	if i < 0 {
		return missing
	}
	e := actor.Did(record.RevokeToken)
	e.App, e.Subject = tokens[i].App, tokens[i].Name
	return orMissing(s.store.RevokeToken(ctx, id, e), missing)
}
