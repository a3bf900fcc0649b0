package control

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var errSignedByOldKey = errors.New("the signing key was replaced while the release was read")

// keyring is this console's copy of the signing key. The store refuses a release from a copy that is out of date.
type keyring struct {
	current  atomic.Pointer[store.SigningKey]
	changing sync.Mutex // held from reading the stored key until current has it
}

func (s *Service) loadKey(ctx context.Context) error {
	_, fresh, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	if _, err := s.store.SigningSeed(ctx, fresh.Seed()); err != nil {
		return err
	}
	key, err := s.store.SigningKey(ctx)
	s.keys.current.Store(&key)
	return err
}

func (s *Service) key() store.SigningKey { return *s.keys.current.Load() }

// PublicKey is the key that instances trust, as --trust takes it.
func (s *Service) PublicKey() string { return s.key().Public() }

// Welcome starts the answer to an instance's hello, with the key as it is in the database now.
func (s *Service) Welcome(ctx context.Context) (wire.Welcome, error) {
	err := s.SyncKey(ctx)
	key := s.key()
	return wire.Welcome{Key: key.Public(), Handovers: key.Handovers}, err
}

// SyncKey takes up a key that another console has made. If the database has gone back to
// a key that was replaced, it is the database that gets this console's.
func (s *Service) SyncKey(ctx context.Context) error {
	stored, err := s.store.SigningKey(ctx)
	if err != nil || stored.Private.Equal(s.key().Private) {
		return err
	}
	s.keys.changing.Lock()
	defer s.keys.changing.Unlock()
	stored, err = s.store.SigningKey(ctx)
	if err != nil {
		return err
	}
	held := s.key()
	if !held.Handovers.Retire(stored.Public()) {
		s.keys.current.Store(&stored)
		return nil
	}
	err = s.storeKey(ctx, stored, held, record.System.Did(record.RestoreKey))
	if errors.Is(err, store.ErrOtherKey) { // another console was quicker
		return nil
	}
	return err
}

// storeKey has next take the place of old, and sign every live release. It needs keys.changing.
func (s *Service) storeKey(ctx context.Context, old, next store.SigningKey, e record.AuditEntry) error {
	e.Subject = next.Public()
	err := s.store.ReplaceKey(ctx, old, next, e, func(app string, envelope []byte) ([]byte, error) {
		release, err := openStored(envelope, app, old)
		if err != nil {
			return nil, err
		}
		return seal(release, next)
	})
	if err != nil {
		return err
	}
	s.keys.current.Store(&next)
	s.outbox.Raise()
	return nil
}

// openStored also takes a replaced key, as the envelope may have been read just before that. It is only for what the database holds.
func openStored(envelope []byte, app string, key store.SigningKey) (wire.Release, error) {
	release, err := wire.Open(envelope, app, wire.PublicKey(key.Private))
	for _, h := range key.Handovers {
		if errors.Is(err, wire.ErrUntrusted) {
			former, _ := wire.ParseKey(h.From) // nil opens nothing
			release, err = wire.Open(envelope, app, former)
		}
	}
	return release, err
}

func seal(release wire.Release, key store.SigningKey) ([]byte, error) {
	release.Handovers = key.Handovers
	return wire.Seal(release, key.Private)
}

// Open returns the release in an envelope, if this console's key signed it for that app. A replaced
// key does not do, or whoever has it could pass a release off as one that a restore has lost.
func (s *Service) Open(app record.App, envelope []byte) (wire.Release, error) {
	return wire.Open(envelope, app.Name, wire.PublicKey(s.key().Private))
}

// CheckSigner fails unless a stored release has the key that signs now, which this console then has too.
func (s *Service) CheckSigner(ctx context.Context, live store.Sealed) error {
	if live.Signer == s.PublicKey() {
		return nil
	}
	if err := s.SyncKey(ctx); err != nil {
		return fmt.Errorf("read the signing key: %w", err)
	}
	if live.Signer != s.PublicKey() {
		return errSignedByOldKey
	}
	return nil
}

// Storable seals again an envelope from a Sluice that did not escape what Nacos cannot store.
func (s *Service) Storable(app record.App, envelope []byte) ([]byte, error) {
	if !wire.HasWide(envelope) {
		return envelope, nil
	}
	release, err := s.Open(app, envelope)
	if err != nil {
		return nil, err
	}
	return seal(release, s.key())
}
