package auth

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
)

const linkLife = 24 * time.Hour

func deadLink() *fault.Error {
	return fault.New(fault.NotFound, "this link has been used or has expired")
}

// LinkPath is where on the console a one-time link is opened.
func LinkPath(secret string) string { return "/setup?token=" + secret }

// NeedsAdmin reports whether the first admin has yet to be created.
func (s *Service) NeedsAdmin(ctx context.Context) (bool, error) {
	has, err := s.store.HasAdmin(ctx)
	return !has, err
}

// SetupLink returns the secret of a link that creates the first admin, or "" if there is an admin.
func (s *Service) SetupLink(ctx context.Context) (string, error) {
	if needed, err := s.NeedsAdmin(ctx); err != nil || !needed {
		return "", err
	}
	secret, hash := newSecret("")
	return secret, s.store.AddSetupLink(ctx, hash, linkLife)
}

// PasswordLink returns the secret of a link with which a user sets their password.
func (s *Service) PasswordLink(ctx context.Context, actor record.Actor, name string) (string, error) {
	user, err := s.User(ctx, actor, name)
	if err != nil {
		return "", err
	}
	if user.Service {
		return "", fault.New(fault.Conflict, "a service account cannot log in, so it has no password")
	}
	if user.Disabled {
		return "", fault.New(fault.Conflict, "user %q is disabled", user.Name)
	}
	secret, hash := newSecret("")
	e := actor.Did(record.IssueLink)
	e.Subject = user.Name
	return secret, s.store.AddPasswordLink(ctx, hash, user.ID, linkLife, e)
}

// LinkUser returns whose password a link sets, or "" if it creates the first admin.
func (s *Service) LinkUser(ctx context.Context, secret string) (string, error) {
	name, err := s.store.LinkUser(ctx, digest(secret))
	return name, orMissing(err, deadLink())
}

// UseLink uses up a link and returns a new session. name serves a set-up link only.
func (s *Service) UseLink(ctx context.Context, secret, name, password string, from netip.Addr) (string, error) {
	owner, err := s.LinkUser(ctx, secret)
	if err != nil {
		return "", err
	}
	if owner == "" {
		owner = strings.TrimSpace(name)
		err = s.addFirstAdmin(ctx, secret, owner, password)
	} else {
		err = s.setPassword(ctx, secret, owner, password)
	}
	if err != nil {
		return "", err
	}
	account, err := s.store.Account(ctx, owner)
	if err != nil {
		return "", err
	}
	return s.startSession(ctx, account.User, from)
}

func (s *Service) addFirstAdmin(ctx context.Context, secret, name, password string) error {
	account, e, err := newAccount(record.Actor{Name: name}, name, record.Rights{Role: record.Admin})
	if err != nil {
		return err
	}
	if account.PasswordHash, err = hashPassword(password); err != nil {
		return err
	}
	return orMissing(orTaken(s.store.AddFirstAdmin(ctx, digest(secret), account, e), name), deadLink())
}

func (s *Service) setPassword(ctx context.Context, secret, name, password string) error {
	hash, err := hashPassword(password)
	if err != nil {
		return err
	}
	account, err := s.store.Account(ctx, name)
	if err != nil {
		return err
	}
	return orMissing(s.store.SetPassword(ctx, account.ID, hash, digest(secret), actorOf(account.User).Did(record.SetPassword)), deadLink())
}
