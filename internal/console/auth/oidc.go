package auth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// OIDCConfig names an OpenID provider and the console's registration with it.
type OIDCConfig struct {
	Issuer, ClientID, ClientSecret string
	Role                           record.Role // of someone who logs in for the first time
}

// OIDC logs people in through an OpenID provider. A login under way is one secret in
// the browser, which is its PKCE verifier and gives its state and nonce, so any
// console can finish what another began.
type OIDC struct {
	service  *Service
	config   OIDCConfig
	http     *http.Client
	provider atomic.Pointer[oidc.Provider]
}

// OIDC checks config, but does not connect: a console must start while its provider is down.
func (s *Service) OIDC(config OIDCConfig) (*OIDC, error) {
	issuer, err := url.Parse(config.Issuer)
	if err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())) {
		return nil, errors.New("the issuer must be an https:// URL, or an http:// one on loopback")
	}
	return &OIDC{service: s, config: config, http: &http.Client{Timeout: 10 * time.Second}}, nil
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return host == "localhost" || addr.IsLoopback()
}

func (o *OIDC) discover(ctx context.Context, callback string) (*oidc.Provider, *oauth2.Config, error) {
	provider := o.provider.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, o.http), o.config.Issuer); err != nil {
			slog.Warn("cannot read the OpenID provider's configuration", "error", err)
			return nil, nil, fault.New(fault.Unavailable, "the identity provider cannot be used just now; the console's log has the cause")
		}
		o.provider.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: o.config.ClientID, ClientSecret: o.config.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: callback, Scopes: []string{oidc.ScopeOpenID, "profile", "email"},
	}, nil
}

func derived(purpose, secret string) string {
	return hex.EncodeToString(digest(purpose + " " + secret))
}

// Begin returns where to send the browser, and the secret that it must bring back to callback.
func (o *OIDC) Begin(ctx context.Context, callback string) (location, secret string, err error) {
	_, client, err := o.discover(ctx, callback)
	if err != nil {
		return "", "", err
	}
	secret = oauth2.GenerateVerifier()
	return client.AuthCodeURL(derived("state", secret), oidc.Nonce(derived("nonce", secret)), oauth2.S256ChallengeOption(secret)), secret, nil
}

// Finish checks the provider's answer, which is callback's query, and returns the secret of a new session.
func (o *OIDC) Finish(ctx context.Context, callback, secret string, answer url.Values, from netip.Addr) (string, error) {
	if secret == "" || subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(derived("state", secret))) != 1 {
		return "", fault.New(fault.Unauthenticated, "this login has expired, or began in another browser: try again")
	}
	if answer.Has("error") {
		return "", fault.New(fault.Unauthenticated, "the identity provider refused the login: %s", answer.Get("error"))
	}
	provider, client, err := o.discover(ctx, callback)
	if err != nil {
		return "", err
	}
	asking := oidc.ClientContext(ctx, o.http)
	who, tokens, err := o.identify(asking, provider, client, answer.Get("code"), secret)
	if err != nil {
		slog.Warn("refused a login through the OpenID provider", "from", from, "error", err)
		return "", fault.New(fault.Unauthenticated, "the identity provider's answer was not accepted; the console's log has the cause")
	}
	user, err := o.service.store.IdentifiedUser(ctx, o.config.Issuer, who.Subject)
	if errors.Is(err, store.ErrNotFound) {
		who, err = who.completed(asking, provider, tokens)
		if err != nil {
			slog.Warn("cannot read a new user's profile from the OpenID provider", "from", from, "error", err)
			return "", fault.New(fault.Unavailable, "the identity provider did not say who you are; the console's log has the cause")
		}
		user, err = o.user(ctx, who)
	}
	if err != nil {
		return "", err
	}
	if user.Disabled {
		e := actorOf(user).Did(record.FailedLogin)
		e.Subject = from.String()
		return "", cmp.Or(o.service.store.Record(ctx, e), error(fault.New(fault.Forbidden, "user %q is disabled", user.Name)))
	}
	return o.service.startSession(ctx, user, from)
}

func (o *OIDC) identify(
	ctx context.Context, provider *oidc.Provider, client *oauth2.Config, code, secret string,
) (who identity, tokens *oauth2.Token, err error) {
	tokens, err = client.Exchange(ctx, code, oauth2.VerifierOption(secret))
	if err != nil {
		return who, nil, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: o.config.ClientID}).Verify(ctx, raw)
	switch {
	case err != nil:
		return who, nil, err
	case token.Nonce != derived("nonce", secret):
		return who, nil, errors.New("the ID token is of another login: its nonce differs")
	case token.Subject == "":
		return who, nil, errors.New("the ID token has no subject")
	}
	err = token.Claims(&who)
	return who, tokens, err
}

// user finds who by their subject, or adds them under a name that is free.
func (o *OIDC) user(ctx context.Context, who identity) (record.User, error) {
	db, issuer := o.service.store, o.config.Issuer
	for _, name := range who.names(issuer) {
		if user, err := db.IdentifiedUser(ctx, issuer, who.Subject); !errors.Is(err, store.ErrNotFound) {
			return user, err
		}
		account, e, err := newAccount(record.Actor{Name: name}, name, record.Rights{Role: o.config.Role})
		if err != nil {
			continue
		}
		e.Changes = append(e.Changes, rules.Change{Field: "issuer", New: issuer}, rules.Change{Field: "subject", New: who.Subject})
		if err := db.AddIdentifiedUser(ctx, account.User, issuer, who.Subject, e); err != nil && !errors.Is(err, store.ErrExists) {
			return record.User{}, err
		}
	}
	return db.IdentifiedUser(ctx, issuer, who.Subject)
}
