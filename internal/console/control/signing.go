package control

import (
	"crypto/ed25519"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// PublicKey is the key that instances trust, as --trust takes it.
func (s *Service) PublicKey() string { return wire.FormatKey(s.publicKey()) }

func (s *Service) publicKey() ed25519.PublicKey { return ed25519.PublicKey(s.key[ed25519.SeedSize:]) }

// Open returns the release in an envelope, if this console's key signed it for that app.
func (s *Service) Open(app record.App, envelope []byte) (wire.Release, error) {
	return wire.Open(envelope, app.Name, s.publicKey())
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
	return wire.Seal(release, s.key)
}
