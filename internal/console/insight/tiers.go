package insight

import (
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// tierTable is an app's table as its live rules read it.
type tierTable struct {
	app record.App
	set *rules.Set
}

func (s *Service) tierTable(ctx context.Context, actor record.Actor, name string) (tierTable, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return tierTable{}, err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return tierTable{}, err
	}
	return tierTable{app, live.Set}, nil
}

// entries hides the keys that were stored before the rules made them secret.
func (t tierTable) entries(rows []store.TierRow) []record.TierEntry {
	secret := t.set.TableKeysAreSecret()
	entries := make([]record.TierEntry, len(rows))
	for i, row := range rows {
		entries[i] = record.TierEntry{Key: row.Key, Tier: row.Tier}
		if secret {
			entries[i].Key = row.Hashed()
		}
	}
	return entries
}

// Tiers returns a page of an app's tier table, and how far the table has reached its instances.
func (s *Service) Tiers(ctx context.Context, actor record.Actor, name string, f record.TierFilter) (page record.TierPage, err error) {
	table, err := s.tierTable(ctx, actor, name)
	if err != nil {
		return page, err
	}
	f.Limit = min(f.Limit, wire.TierPageSize)
	rows, err := s.tierRows(ctx, table, f)
	if err != nil {
		return page, err
	}
	if len(rows) > f.Limit {
		rows = rows[:f.Limit]
		page.Next = hex.EncodeToString(rows[f.Limit-1].ID[:])
	}
	head, err := s.store.TierHead(ctx, table.app.ID)
	if err != nil {
		return page, err
	}
	page.Entries, page.Tiers, page.Secret = table.entries(rows), table.counts(head), table.set.TableKeysAreSecret()
	if !table.set.UsesTierTable() {
		return page, nil
	}
	instances, err := s.store.Instances(ctx, table.app.ID)
	for _, i := range instances {
		switch {
		case i.Presence == record.Stopped:
		case i.Presence == record.Live && i.TierSeq != nil && *i.TierSeq == head.Seq && !head.Importing():
			page.Applied++
		default:
			page.Behind = append(page.Behind, i.ID)
		}
	}
	return page, err
}

// tierRows returns one row more than f asks for, if there is one.
func (s *Service) tierRows(ctx context.Context, table tierTable, f record.TierFilter) ([]store.TierRow, error) {
	if f.Key != "" {
		row, err := s.control.TierRow(ctx, table.app, table.set.TableKey(), f.Key)
		if row.Tier == "" || row.Tier != cmp.Or(f.Tier, row.Tier) {
			return nil, err
		}
		return []store.TierRow{row}, err
	}
	after, err := hex.DecodeString(f.After)
	if err != nil {
		return nil, fault.Field("after", "give the next of the page before").WithKind(fault.Malformed)
	}
	return s.store.TierRows(ctx, table.app.ID, f.Tier, after, f.Limit+1)
}

// counts lists the tiers of the rules, and any others that keys still have.
func (t tierTable) counts(head store.TierHead) []record.TierCount {
	names := slices.AppendSeq(t.set.TableTiers(), maps.Keys(head.Counts))
	slices.Sort(names)
	counts := []record.TierCount{}
	for _, tier := range slices.Compact(names) {
		count := record.TierCount{Tier: tier, Keys: head.Counts[tier], Limits: []string{}}
		for _, l := range t.set.Limits {
			if _, has := l.Tiers[tier]; has && l.UsesTierTable() {
				count.Limits = append(count.Limits, l.Name)
			}
		}
		counts = append(counts, count)
	}
	return counts
}

// ExportTiers hands write the whole table, a part at a time.
func (s *Service) ExportTiers(ctx context.Context, actor record.Actor, name string, write func([]record.TierEntry) error) error {
	table, err := s.tierTable(ctx, actor, name)
	if err != nil {
		return err
	}
	for after := []byte(nil); ; {
		rows, err := s.store.TierRows(ctx, table.app.ID, "", after, wire.TierPageSize)
		if err != nil || len(rows) == 0 {
			return err
		}
		entries := table.entries(rows)
		for i := range entries {
			// No guard keeps a spreadsheet that is set to semicolons from starting a cell here, and the hash names the same entry.
			if formulaAfterSemicolon.MatchString(entries[i].Key) {
				entries[i].Key = rows[i].Hashed()
			}
		}
		if err := write(entries); err != nil {
			return err
		}
		after = rows[len(rows)-1].ID[:]
	}
}

var formulaAfterSemicolon = regexp.MustCompile(`;[\s\pZ"]*[=+\-@＝＋－＠]`)

// tierLookup answers an engine from the stored table, and keeps the first error.
type tierLookup struct {
	find func(entry string) (store.TierRow, error)
	err  error
}

// Tier implements engine.TierSource. It goes by the value's hash, as a value that looks like a hash must not be read as one.
func (l *tierLookup) Tier(value string) string {
	row, err := l.find(engine.HashValue(value))
	l.err = cmp.Or(l.err, err)
	return row.Tier
}

// explainWithTiers is Engine.Explain with the app's tier table. The engine is shared, so such calls take turns.
func (s *Service) explainWithTiers(ctx context.Context, app record.App, e *engine.Engine, entry engine.Entry) (wire.Explanation, error) {
	s.explainer.lendingTiers.Lock()
	defer s.explainer.lendingTiers.Unlock()
	lookup := &tierLookup{find: func(hash string) (store.TierRow, error) { return s.control.TierRow(ctx, app, nil, hash) }}
	e.SetTierTable(lookup)
	explanation := e.Explain(entry, engine.Now())
	return explanation, lookup.err
}

// tiersOf returns the tier of each of some keys, as instances report them, that has one.
func (s *Service) tiersOf(ctx context.Context, app record.App, keys []string) (map[string]string, error) {
	ids := make([][]byte, len(keys))
	for i, key := range keys {
		sum := engine.EntrySum(key)
		ids[i] = sum[:]
	}
	rows, err := s.store.TierRowsOf(ctx, app.ID, ids)
	byID := make(map[string]string, len(rows))
	for _, row := range rows {
		byID[string(row.ID[:])] = row.Tier
	}
	tiers := make(map[string]string, len(rows))
	for i, key := range keys {
		if tier := byID[string(ids[i])]; tier != "" {
			tiers[key] = tier
		}
	}
	return tiers, err
}

// lintTiers finds the tiers that keys have and that no limit of set gives a threshold.
func (s *Service) lintTiers(ctx context.Context, app record.App, set *rules.Set) (rules.Problems, error) {
	head, err := s.store.TierHead(ctx, app.ID)
	return rules.LintTierTable(set, head.Counts), err
}
