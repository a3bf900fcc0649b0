package auth

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	// useResolution is how exact a token's last use is, so that a busy token costs one write in that time.
	useResolution = time.Minute
	// noteWithin keeps a database that is slow to write from holding up a call that only reads.
	noteWithin   = time.Second
	maxTokenLife = 10 * 365 * 24 * time.Hour
)

func checkLife(life *rules.Duration) error {
	if life != nil && (time.Duration(*life) < time.Second || time.Duration(*life) > maxTokenLife) {
		return fault.Field("expiresIn", "a token lasts from a second to ten years, or has no expiry")
	}
	return nil
}

// use refuses a token that has expired, and records the use of any other.
func (s *Service) use(ctx context.Context, token record.Token) error {
	if token.Expired {
		return fault.New(fault.Unauthenticated, "the token %q expired at %s", token.Name, token.Expires.UTC().Format(time.RFC3339))
	}
	if time.Since(token.LastUsed) < useResolution {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, noteWithin)
	defer cancel()
	if err := s.store.NoteTokenUse(ctx, token.ID, useResolution); err != nil {
		slog.Debug("cannot record the use of a token", "token", token.Name, "error", err)
	}
	return nil
}

// NoteRefusal records that an instance has come with a token that no longer works, so that it does not pass
// for lost. It changes nothing unless the instance has connected with that very token. An older Sluice gives no instance.
func (s *Service) NoteRefusal(ctx context.Context, app, instance, secret string) {
	if err := s.store.NoteRefusal(ctx, app, instance, digest(secret), useResolution); err != nil {
		slog.Debug("cannot record that an instance was refused", "app", app, "error", err)
	}
}
