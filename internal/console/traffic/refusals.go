package traffic

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// KeptRefusals is how many of an app's refusals are kept, for a day at most.
	KeptRefusals = 200_000
	// A flush stores no more than this, so that refusals never hold counts up.
	flushRefusals = 2000
	tidyEvery     = time.Minute
)

// addRefusals takes as many as there is room for, and returns how many that was.
func (a *arrivals) addRefusals(b *Batch, report *wire.Report, second int64, room int) int {
	taken := min(len(report.Refusals), room)
	for _, r := range report.Refusals[:taken] {
		a.refusals = append(a.refusals, refusalRow(b, report, second, r))
	}
	a.unlisted += max(report.Unlisted+int64(len(report.Refusals)-taken), 0)
	return taken
}

// refusalRow dates r within the second that its report was put in, by the console's clock.
func refusalRow(b *Batch, report *wire.Report, second int64, r wire.Refusal) store.RefusalRow {
	text := func(s string) string { return storable(s, wire.MaxRefusalText) }
	offset := min(max(time.UnixMicro(r.At).Sub(time.Unix(report.Second, 0)), -time.Minute), time.Minute)
	return store.RefusalRow{AppID: b.AppID, Refusal: record.Refusal{
		Time: time.Unix(second, 0).Add(offset), Instance: b.Instance, Seq: r.Seq, Rule: text(r.Rule), Resource: text(r.Resource),
		Status: min(max(r.Status, 0), math.MaxInt16), RetryMs: r.RetryMs, RequestID: text(r.RequestID),
		KeyID: storableKey(r.KeyID), Client: text(r.Client), Method: text(r.Method), Host: text(r.Host), Path: text(r.Path),
		Canary: r.Canary,
	}}
}

// Refusals returns what f selects, each with its rule as that release had it. Its
// Search also finds a key that is kept as hashed.
func (s *Service) Refusals(ctx context.Context, appID int64, f record.RefusalFilter, hashed string) (found record.Refusals, err error) {
	now := time.Now()
	f.To = cmp.Or(f.To, now.Add(time.Minute))
	if !f.From.Before(f.To) {
		return found, errBackwards
	}
	limit := f.Limit
	f.Limit++
	var held []store.Tenure
	if f.Rule != "" {
		names, err := s.Names(ctx, appID)
		if err != nil {
			return found, err
		}
		held = names.tenures(names.current(ruleSeries(f.Rule)))
	}
	if found.Refusals, err = s.store.Refusals(ctx, appID, f, hashed, held); err != nil {
		return found, err
	}
	found.Refusals, found.More = found.Refusals[:min(len(found.Refusals), limit)], len(found.Refusals) > limit
	wanted := make([]store.RuleInRelease, len(found.Refusals))
	for i, r := range found.Refusals {
		wanted[i] = store.RuleInRelease{Seq: r.Seq, Rule: r.Rule}
	}
	provenances, err := s.store.Provenances(ctx, appID, wanted)
	if err != nil {
		return found, err
	}
	for i := range found.Refusals {
		found.Refusals[i].Provenance = provenances[wanted[i]]
	}
	if found.Since, err = s.store.OldestRefusal(ctx, appID); err != nil {
		return found, err
	}
	if oldest := now.Add(-day * time.Second); f.From.Before(oldest) {
		f.From = oldest
	}
	found.Unlisted, err = s.unlisted(ctx, appID, f.From, f.To)
	found.Sampled = found.Unlisted > 0
	return found, err
}

func (s *Service) unlisted(ctx context.Context, appID int64, from, to time.Time) (n int64, err error) {
	if !from.Before(to) {
		return 0, nil
	}
	period, err := s.Period(from, to, 1, 1500)
	if err != nil {
		return 0, err
	}
	lines, err := s.Read(ctx, appID, period, []record.Series{{Kind: record.UnlistedSeries}})
	if err != nil {
		return 0, err
	}
	for _, p := range lines[0] {
		n += p.Block
	}
	return n, nil
}

// tidyLoop keeps keys and refusals within their bounds.
func (s *Service) tidyLoop(ctx context.Context) {
	for last := (time.Time{}); ; {
		now := time.Now()
		err := errors.Join(s.RollUpKeys(ctx, now), s.store.DropRefusals(ctx, now.Add(-day*time.Second), KeptRefusals, last.Add(-tidyEvery)))
		if err == nil {
			last = now
		} else if ctx.Err() == nil {
			slog.Warn("cannot tidy hot keys and refusals; will try again", "error", err)
		}
		select {
		case <-time.After(tidyEvery):
		case <-ctx.Done():
			return
		}
	}
}
