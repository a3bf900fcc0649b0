package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	deliveryTimeout = 15 * time.Second
	retryEvery      = time.Second
	// Nacos can be wiped or edited after a delivery, so all are checked again.
	recheckEvery = 15 * time.Second
	readBackGap  = 100 * time.Millisecond
)

var errNotReadBack = errors.New("the release was sent to Nacos, but reading it back still gives other content")

// deliverLoop works off the outbox, with at most one delivery of an app under way.
func (s *Service) deliverLoop(ctx context.Context) {
	var (
		wg      sync.WaitGroup
		busy    sync.Map // of app IDs
		slots   = make(chan struct{}, s.store.MaxDeliveries())
		failing sync.Map // of app IDs
		suspect sync.Map // app ID to record.App: Nacos may no longer hold its release
	)
	defer wg.Wait()
	deliver := func(app record.App) {
		if _, already := busy.LoadOrStore(app.ID, true); already {
			return
		}
		slots <- struct{}{}
		defer func() { busy.Delete(app.ID); <-slots }()
		sent := false
		err := s.store.Deliver(ctx, app.ID, func(live store.Sealed) error {
			sent = true
			suspect.Delete(app.ID)
			return s.send(ctx, app, live)
		})
		if err == nil && sent {
			failing.Delete(app.ID)
			s.outbox.raise() // a newer release may have come meanwhile
		} else if err != nil && ctx.Err() == nil {
			if _, logged := failing.LoadOrStore(app.ID, true); !logged {
				slog.Warn("cannot publish to Nacos; will keep trying", "app", app.Name, "error", err)
			}
		}
	}
	// One at a time, so that a new release never waits behind these.
	wg.Go(func() {
		repeat(ctx, "check releases in Nacos", recheckEvery, nil, func(ctx context.Context) error {
			apps, err := s.store.Apps(ctx)
			for _, app := range apps {
				if !app.Archived && ctx.Err() == nil {
					deliver(app)
				}
			}
			return err
		})
	})
	wg.Go(func() {
		s.watchLists(ctx, func(app record.App) {
			suspect.Store(app.ID, app)
			s.outbox.raise()
		})
	})
	repeat(ctx, "read the outbox", retryEvery, s.outbox, func(ctx context.Context) error {
		apps, err := s.store.Undelivered(ctx)
		for _, app := range suspect.Range {
			apps = append(apps, app.(record.App))
		}
		for _, app := range apps {
			wg.Go(func() { deliver(app) })
		}
		return err
	})
}

// send publishes an app's envelope and, if it is bound to Sentinel, its lists. The lists wait only until
// the envelope in Nacos has been read, which shows whether Nacos was wiped or the database restored.
func (s *Service) send(ctx context.Context, app record.App, live store.Sealed) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	envelope, err := s.storable(app, live.Envelope)
	if err != nil {
		return err
	}
	var (
		lists    errgroup.Group
		outdated bool
	)
	startLists := sync.OnceFunc(func() {
		lists.Go(func() error { return s.sendLists(ctx, app) })
	})
	_, err = swap(ctx, s.nacos, wire.DataID(app.Name), string(envelope), func(held string) (bool, error) {
		if err := s.vetEnvelope(ctx, app, live, held); err != nil {
			outdated = true
			return false, err
		}
		startLists()
		return envelope != nil, nil
	})
	if !outdated {
		startLists()
	}
	return cmp.Or(err, lists.Wait())
}

// storable seals again an envelope from a Sluice that did not escape what Nacos cannot store.
func (s *Service) storable(app record.App, envelope []byte) ([]byte, error) {
	if !wire.HasWide(envelope) {
		return envelope, nil
	}
	release, err := wire.Open(envelope, app.Name, s.publicKey())
	if err != nil {
		return nil, err
	}
	return wire.Seal(release, s.key)
}

// vetEnvelope fails unless the live release may take the place of what Nacos holds.
func (s *Service) vetEnvelope(ctx context.Context, app record.App, live store.Sealed, held string) error {
	if held == "" {
		return s.store.NoteWiped(ctx, app.ID)
	}
	found, err := wire.Open([]byte(held), app.Name, s.publicKey())
	if err != nil {
		return nil //nolint:nilerr // it is not ours, so nothing is lost with it
	}
	lost, err := s.adopt(ctx, app, found, heldBy(record.HeldByNacos))
	if lost || found.Seq > live.Seq {
		return errors.Join(fmt.Errorf("a newer release, %d, is in Nacos and is being recovered", found.Version), err)
	}
	return err
}

// swap returns what Nacos holds once that is want, or something that replace declines.
// Nacos's reads lag its writes, and a publish that failed may yet land, so each write
// swaps exactly what was read and checked.
func swap(ctx context.Context, client *nacos.Client, dataID, want string, replace func(held string) (bool, error)) (string, error) {
	var replaced *string
	for {
		held, err := client.Get(ctx, dataID)
		if err != nil && replaced != nil && ctx.Err() != nil {
			return "", errNotReadBack
		}
		if err != nil || held == want {
			return held, err
		}
		if replaced == nil || *replaced != held {
			if ok, err := replace(held); err != nil || !ok {
				return held, err
			}
			if err := client.Publish(ctx, dataID, want, held); err != nil && !errors.Is(err, nacos.ErrConflict) {
				return "", err
			}
			replaced = &held
			continue // not every server lags
		}
		select {
		case <-time.After(readBackGap):
		case <-ctx.Done():
			return "", errNotReadBack
		}
	}
}
