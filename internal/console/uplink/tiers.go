package uplink

import (
	"context"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// tierPoll is how often a waiting instance looks for a change. All share one query in that time, whichever console made it.
	tierPoll = 100 * time.Millisecond
	// tierQuiet is how long a TierAsk waits for a change, before it is answered with none.
	tierQuiet = 5 * time.Second
	// tierReaders pages are made at one time, so that a fleet that starts together leaves connections to the database for others.
	tierReaders = 3
)

// tierFeed is what the connections for tier tables share.
type tierFeed struct {
	mu     sync.Mutex // held for the query, so that there is one
	seqs   map[int64]int64
	readAt time.Time

	readers chan struct{} // has a value for each
}

// tierSeq returns the seq of an app's table. It reads afresh if what it has is older than the seq that an instance has.
func (s *Service) tierSeq(ctx context.Context, appID, seen int64) (int64, error) {
	f := &s.tiers
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) >= tierPoll || f.seqs[appID] < seen {
		seqs, err := s.store.TierSeqs(ctx)
		if err != nil {
			return 0, err
		}
		f.seqs, f.readAt = seqs, time.Now()
	}
	return f.seqs[appID], nil
}

// AnswerTiers sends an instance what it lacks of the tier table, as sealed pages. If that is nothing, it first waits a while for a change.
func (c *Conn) AnswerTiers(ctx context.Context, ask wire.TierAsk, send func(sealed []byte) error) error {
	changed, err := c.awaitTiers(ctx, ask.After)
	if err != nil {
		return err
	}
	page := wire.TierPage{App: c.app.Name, Nonce: ask.Nonce, After: ask.After, Seq: ask.After}
	if !changed {
		return c.sendTiers(page, send)
	}
	head, err := c.service.store.TierHead(ctx, c.app.ID)
	if err != nil {
		return err
	}
	known, err := c.service.store.HasTierVersion(ctx, c.app.ID, ask.After)
	if err != nil {
		return err
	}
	cursor, removalsAfter := store.TierRow{Seq: ask.After + 1}, ask.After
	if !known {
		page.After, page.Size = wire.NoTierTable, int(head.Size())
		cursor, removalsAfter = store.TierRow{Seq: wire.NoTierTable}, head.Seq
	}
	// Rows that change meanwhile come early, and again in the next answer.
	page.Seq = head.Seq
	ahead := cursor
	for more := true; more; {
		rows, err := c.readTiers(ctx, cursor, removalsAfter)
		if err != nil {
			return err
		}
		cursor = lastOf(rows, cursor)
		// A whole table must lack no key. Changes end where they did at first, or the next answer would repeat most of an import.
		more = len(rows) == wire.TierPageSize && (!known || cursor.Seq <= head.Seq)
		if err := c.sendRows(&page, rows, more, send); err != nil {
			return err
		}
		if !more || !known {
			continue
		}
		// A small change does not wait for the rest. Each page has its rows as they are when it is read, so none undoes an earlier one.
		rows, err = c.service.store.SmallTierChanges(ctx, c.app.ID, ahead, wire.TierPageSize)
		if err == nil && len(rows) > 0 {
			ahead = lastOf(rows, ahead)
			err = c.sendRows(&page, rows, true, send)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func lastOf(rows []store.TierRow, orElse store.TierRow) store.TierRow {
	if len(rows) == 0 {
		return orElse
	}
	return rows[len(rows)-1]
}

// sendRows sends the next part of an answer.
func (c *Conn) sendRows(page *wire.TierPage, rows []store.TierRow, more bool, send func([]byte) error) error {
	page.Keys, page.More = map[string][]string{}, more
	for _, row := range rows {
		page.Keys[row.Tier] = append(page.Keys[row.Tier], row.Key)
	}
	err := c.sendTiers(*page, send)
	page.Part++
	return err
}

// awaitTiers reports whether the table is, or soon comes to be, at another seq.
func (c *Conn) awaitTiers(ctx context.Context, seq int64) (changed bool, err error) {
	for began := time.Now(); time.Since(began) < tierQuiet; {
		now, err := c.service.tierSeq(ctx, c.app.ID, seq)
		if err != nil || now != seq {
			return true, err
		}
		select {
		case <-time.After(tierPoll):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	return false, nil
}

func (c *Conn) readTiers(ctx context.Context, after store.TierRow, removalsAfter int64) ([]store.TierRow, error) {
	readers := c.service.tiers.readers
	select {
	case readers <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { <-readers }()
	return c.service.store.TierChanges(ctx, c.app.ID, after, removalsAfter, wire.TierPageSize)
}

func (c *Conn) sendTiers(page wire.TierPage, send func([]byte) error) error {
	sealed, err := c.service.control.SealTiers(page)
	if err != nil {
		return err
	}
	return send(sealed)
}
