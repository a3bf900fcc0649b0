package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

const (
	tierTick = time.Second
	// importPatience is as much of a call's time as an approval spends on waiting for an earlier import.
	importPatience = 5 * time.Second
)

// stageTiers readies a change for its batch. An import first waits for the one before it.
func (s *Service) stageTiers(ctx context.Context, change *store.TierChange) error {
	if !change.IsImport() {
		return nil
	}
	for {
		err := s.store.FinishTierImport(ctx, change.App.ID)
		if err == nil {
			err = s.store.StageTiers(ctx, change)
		}
		if !errors.Is(err, store.ErrStale) {
			return err
		}
	}
}

// awaitTierImport refuses an approval, which must follow any import, if that is not over soon.
func (s *Service) awaitTierImport(ctx context.Context, app record.App) error {
	head, err := s.store.TierHead(ctx, app.ID)
	if err != nil || !head.Importing() {
		return err
	}
	soon, cancel := context.WithTimeout(ctx, importPatience)
	defer cancel()
	err = s.store.FinishTierImport(soon, app.ID)
	if err != nil && soon.Err() != nil {
		return fault.New(fault.Conflict, "an import of tiers is still coming into force; approve again shortly")
	}
	return err
}

// startTierImport puts a small import in force before its approval is answered. tendTiers does what is left of a large one.
func (s *Service) startTierImport(ctx context.Context, name string) {
	app, err := s.store.App(ctx, name)
	if err == nil {
		_, _ = s.store.AdvanceTierImport(ctx, app.ID)
	}
}

// tendTiers does the work on tier tables that no call waits for. Every console does so, and they take turns.
func (s *Service) tendTiers(ctx context.Context) error {
	chores, err := s.store.TierChores(ctx)
	for _, chore := range chores {
		if failure := s.tendTierTable(ctx, chore); failure != nil {
			err = errors.Join(err, fmt.Errorf("app %s: %w", chore.App, failure))
		}
	}
	return err
}

func (s *Service) tendTierTable(ctx context.Context, chore store.TierChore) error {
	app, err := s.store.App(ctx, chore.App)
	if err != nil {
		return err
	}
	if chore.Importing {
		return s.advanceTierImport(ctx, app)
	}
	live, err := s.Snapshot(ctx, app, Live)
	if err != nil || !live.Set.TableKeysAreSecret() {
		return err
	}
	return s.store.HashTierKeys(ctx, app)
}

// advanceTierImport leaves the import for the next tick as soon as another writer has the table, which may be its own caller.
func (s *Service) advanceTierImport(ctx context.Context, app record.App) (err error) {
	for more := true; more && err == nil; {
		more, err = s.store.AdvanceTierImport(ctx, app.ID)
	}
	return err
}
