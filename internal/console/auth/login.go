package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// SessionLife is how long a login lasts.
const SessionLife = 7 * 24 * time.Hour

// Failures are counted by address, so that a stranger cannot lock a user out.
const (
	throttlePeriod     = 5 * time.Minute
	failuresPerName    = 10
	failuresPerAddress = 100
)

const (
	minPassword = 8
	maxPassword = 72 // bytes, which is all that bcrypt reads
)

// decoyHash makes a wrong name take as long as a wrong password.
var decoyHash = sync.OnceValue(func() string {
	hash, _ := hashPassword(rand.Text())
	return hash
})

func hashPassword(password string) (string, error) {
	if utf8.RuneCountInString(password) < minPassword || len(password) > maxPassword {
		return "", fault.Field("password", "a password needs at least %d characters, and at most %d bytes", minPassword, maxPassword)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hash), err
}

// Login checks a password and returns the secret of a new session.
func (s *Service) Login(ctx context.Context, name, password string, from netip.Addr) (string, error) {
	account, err := s.checkPassword(ctx, strings.TrimSpace(name), password, from)
	if err != nil {
		return "", err
	}
	return s.startSession(ctx, account.User, from)
}

func (s *Service) checkPassword(ctx context.Context, name, password string, from netip.Addr) (store.Account, error) {
	wrong := fault.New(fault.Unauthenticated, "wrong name or password")
	if checkName(name) != nil {
		return store.Account{}, wrong
	}
	// An attempt counts before it is checked, or many at once would all get through.
	sources := []string{from.String(), from.String() + " " + strings.ToLower(name)}
	for i, most := range []int{failuresPerAddress, failuresPerName} {
		attempts, err := s.store.CountLoginAttempt(ctx, sources[i], throttlePeriod)
		if err != nil {
			return store.Account{}, err
		}
		if attempts > most {
			return store.Account{}, fault.New(fault.Throttled, "too many failed logins; try again in %d minutes", int(throttlePeriod.Minutes()))
		}
	}
	account, err := s.store.Account(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return store.Account{}, err
	}
	hash := account.PasswordHash
	if hash == "" {
		hash = decoyHash()
	}
	if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil && !account.Disabled {
		return account, s.store.ForgiveLoginAttempt(ctx, sources)
	}
	// An unknown name stays out of the audit: it is often a password in the wrong box.
	if account.ID != 0 {
		e := actorOf(account.User).Did(record.FailedLogin)
		e.Subject = from.String()
		if err := s.store.Record(ctx, e); err != nil {
			return store.Account{}, err
		}
	}
	return store.Account{}, wrong
}

func (s *Service) startSession(ctx context.Context, u record.User, from netip.Addr) (string, error) {
	secret, hash := newSecret("")
	e := actorOf(u).Did(record.Login)
	e.Subject = from.String()
	return secret, s.store.AddSession(ctx, hash, u.ID, SessionLife, e)
}

// Session returns who is logged in with that secret.
func (s *Service) Session(ctx context.Context, secret string) (record.Actor, error) {
	user, err := s.store.SessionUser(ctx, digest(secret))
	return actorOf(user), orMissing(err, fault.New(fault.Unauthenticated, "log in to go on"))
}

// Logout ends a session.
func (s *Service) Logout(ctx context.Context, secret string) error {
	return s.store.EndSession(ctx, digest(secret))
}

// ChangePassword sets the actor's own password, ends their sessions and returns a new one.
func (s *Service) ChangePassword(ctx context.Context, actor record.Actor, current, password string, from netip.Addr) (string, error) {
	hash, err := hashPassword(password)
	if err != nil {
		return "", err
	}
	account, err := s.checkPassword(ctx, actor.Name, current, from)
	if fault.Is(err, fault.Unauthenticated) {
		return "", fault.Field("current", "this is not your current password")
	}
	if err != nil {
		return "", err
	}
	if err := s.store.SetPassword(ctx, account.ID, hash, nil, actor.Did(record.SetPassword)); err != nil {
		return "", err
	}
	return s.startSession(ctx, account.User, from)
}
