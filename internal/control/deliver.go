package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/record"
	"github.com/sluice-gateway/sluice/internal/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	deliveryTimeout    = 15 * time.Second
	retryEvery         = time.Second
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

// send publishes an app's envelope and then, if it is bound to Sentinel, its lists.
func (s *Service) send(ctx context.Context, app record.App, live store.Sealed) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	_, err := swap(ctx, s.nacos, wire.DataID(app.Name), string(live.Envelope), func(held string) (bool, error) {
		if found, err := wire.Open([]byte(held), app.Name, s.publicKey()); err == nil {
			if lost, err := s.adopt(ctx, app, found, "Nacos"); lost || found.Seq > live.Seq {
				return false, errors.Join(fmt.Errorf("a newer release, %d, is in Nacos and is being recovered", found.Version), err)
			} else if err != nil {
				return false, err
			}
		}
		if held == "" {
			return true, s.store.NoteWiped(ctx, app.ID)
		}
		return live.Envelope != nil, nil
	})
	if err != nil {
		return err
	}
	return s.sendLists(ctx, app)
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
