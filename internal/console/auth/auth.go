// Package auth knows who is calling: users and their sessions, one-time links and
// tokens. Every secret is random and stored only as a hash, and rights are read
// afresh for each call, so a revocation holds at once on every console.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// Service authenticates callers and manages the team.
type Service struct {
	store     *store.Store
	bootstrap []byte   // the hash of the bootstrap token; nil if there is none
	embedded  sync.Map // a token's hash to its app
}

// New returns a Service. bootstrapToken, unless "", is an admin API token.
func New(s *store.Store, bootstrapToken string) *Service {
	service := &Service{store: s}
	if bootstrapToken != "" {
		service.bootstrap = digest(bootstrapToken)
	}
	return service
}

// Require refuses an actor who lacks role in app, or in every app if that is "".
func Require(actor record.Actor, role record.Role, app string) error {
	switch {
	case actor.Can(role, app):
		return nil
	case actor.InstanceOf != "":
		return fault.New(fault.Forbidden, "an instance token can only read and report on app %q", actor.InstanceOf)
	case app == "":
		return fault.New(fault.Forbidden, "this needs the %s role in all apps", role)
	}
	return fault.New(fault.Forbidden, "this needs the %s role in app %q", role, app)
}

// OnlyTiers refuses a token for a tier table anything else.
func OnlyTiers(actor record.Actor) error {
	return fault.New(fault.Forbidden, "this token can only change the tier table of app %q", actor.TiersOf)
}

func newSecret(prefix string) (secret string, hash []byte) {
	secret = prefix + rand.Text()
	return secret, digest(secret)
}

func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func actorOf(u record.User) record.Actor {
	return record.Actor{Name: u.Name, UserID: u.ID, Rights: u.Rights}
}

// orMissing gives missing in place of the store's ErrNotFound.
func orMissing(err error, missing *fault.Error) error {
	if errors.Is(err, store.ErrNotFound) {
		return missing
	}
	if err != nil {
		return fmt.Errorf("auth: %w", err)
	}
	return nil
}
