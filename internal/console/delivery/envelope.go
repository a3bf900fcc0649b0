package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const sendTimeout = 15 * time.Second

// send publishes an app's envelope and, if it is bound to Sentinel, its lists. The lists wait only until
// the envelope in Nacos has been read, which shows whether Nacos was wiped or the database restored.
func (s *Service) send(ctx context.Context, app record.App, live store.Sealed) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := s.control.CheckSigner(ctx, live); err != nil {
		return err
	}
	envelope, err := s.control.Storable(app, live.Envelope)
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

// vetEnvelope fails unless the live release may take the place of what Nacos holds.
func (s *Service) vetEnvelope(ctx context.Context, app record.App, live store.Sealed, held string) error {
	if held == "" {
		return s.store.NoteWiped(ctx, app.ID)
	}
	found, err := s.control.Open(app, []byte(held))
	if err != nil {
		return nil //nolint:nilerr // it is not ours, so nothing is lost with it
	}
	lost, err := s.control.Recover(ctx, app, found, control.HeldBy(record.HeldByNacos))
	if lost || found.Seq > live.Seq {
		return errors.Join(fmt.Errorf("a newer release, %d, is in Nacos and is being recovered", found.Version), err)
	}
	return err
}
