package control

import (
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// TierRow returns the tier table's entry for a value of key, or for its hash. Its Tier is "" if there is none.
func (s *Service) TierRow(ctx context.Context, app record.App, key []rules.Key, value string) (store.TierRow, error) {
	row, err := s.store.TierRow(ctx, app.ID, engine.EntrySum(value))
	entry, ok := engine.NewTableKey(key, false).Entry(value)
	if err != nil || row.Tier != "" || !ok || entry == value {
		return row, err
	}
	return s.store.TierRow(ctx, app.ID, engine.EntrySum(entry))
}

// Allowance returns what a limit holds a key to, which is given as a value or as its hash. The caller checks the actor's rights.
func (s *Service) Allowance(ctx context.Context, app record.App, l *rules.Limit, key string) (record.Allowance, error) {
	var row store.TierRow
	var err error
	if l.UsesTierTable() {
		row, err = s.TierRow(ctx, app, l.Key, key)
	}
	return Allowances(l)(key, row.Tier), err
}

// Allowances returns Allowance for many keys of one limit, each with its tier in the table.
func Allowances(l *rules.Limit) func(key, tier string) record.Allowance {
	exceptionFor := engine.Exceptions(l)
	return func(key, tier string) record.Allowance {
		allowance := record.Allowance{Threshold: l.Threshold}
		if threshold, has := l.Tiers[tier]; has {
			allowance = record.Allowance{Tier: tier, Threshold: threshold}
		}
		if threshold, found := exceptionFor(key); found {
			allowance.Threshold, allowance.Exception = threshold, true
		}
		return allowance
	}
}

// SealTiers signs a part of a tier table for an instance.
func (s *Service) SealTiers(page wire.TierPage) ([]byte, error) {
	return wire.SealTiers(page, s.key().Private)
}

// tierWarnings are about the tiers that an edit would take from keys that have them, or that it brings and no key has.
func (s *Service) tierWarnings(ctx context.Context, app record.App, before *rules.Set, next draft) (rules.Problems, error) {
	if !before.UsesTierTable() && !next.set.UsesTierTable() {
		return nil, nil
	}
	head, err := s.store.TierHead(ctx, app.ID)
	orphans := newWarnings(func(set *rules.Set) rules.Problems { return rules.LintTierTable(set, head.Counts) }, before, next.set)
	unfilled := newWarnings(func(set *rules.Set) rules.Problems { return rules.LintUnfilledTiers(set, head.Counts) }, before, next.set)
	return slices.Concat(orphans, rules.LostTiers(before, next.set, next.renames, head.Counts), unfilled), err
}
