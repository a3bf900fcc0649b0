package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// TierEdit is a change to an app's tier table.
type TierEdit struct {
	App, Reason string
	Rows        []tiercsv.Row
	File        []byte // CSV, in place of Rows
	Replace     bool   // remove the keys that it does not list
	DryRun      bool
	Override    bool
}

// SetTiers makes a change whole or not at all. It adds no release. In an app that needs approval, it files a request instead.
func (s *Service) SetTiers(ctx context.Context, actor record.Actor, e TierEdit) (outcome record.TierOutcome, err error) {
	app, err := s.tierApp(ctx, actor, e.App)
	if err != nil {
		return outcome, err
	}
	if !e.DryRun {
		e.Reason, err = checkReason(e.Reason)
		if err != nil {
			return outcome, err
		}
	}
	change, err := s.tierChange(ctx, app, e)
	if err != nil {
		return outcome, err
	}
	if e.DryRun {
		err = s.store.ForeseeTiers(ctx, change)
		return record.TierOutcome{TierEffect: change.Effect.TierEffect}, err
	}
	change.Entry = actor.Did(record.SetTiers)
	change.Entry.App, change.Entry.Reason = app.Name, e.Reason
	err = s.transact(ctx, func(b *batch) error {
		outcome = record.TierOutcome{}
		app, err := s.tierApp(ctx, actor, e.App)
		if err != nil {
			return err
		}
		change.Plan, change.Cleared = 0, actor.SkipsApproval || (e.Override && app.NeedsApproval)
		if app.NeedsApproval && !change.Cleared {
			outcome.Plan, err = s.askForTiers(ctx, b, actor, change)
			return err
		}
		if err := s.stageTiers(ctx, change); err != nil {
			return err
		}
		b.TierChange, outcome.Stored = change, true
		if app.NeedsApproval && !actor.SkipsApproval {
			return b.override(actor, app.Name, "", e.Reason)
		}
		return nil
	})
	if err == nil && outcome.Stored && change.IsImport() {
		_ = s.store.FinishTierImport(ctx, app.ID) // it is stored, so tendTiers does what is left
	}
	outcome.TierEffect = change.Effect.TierEffect
	outcome.Stored = outcome.Stored && outcome.Changes() > 0
	return outcome, err
}

// MayChangeTiers says why the actor cannot change an app's tier table, if they cannot.
func (s *Service) MayChangeTiers(ctx context.Context, actor record.Actor, name string) error {
	_, err := s.tierApp(ctx, actor, name)
	return err
}

// tierApp returns an app whose tier table the actor may change.
func (s *Service) tierApp(ctx context.Context, actor record.Actor, name string) (record.App, error) {
	if actor.TiersOf == name {
		actor = record.System
	}
	if actor.TiersOf != "" {
		return record.App{}, auth.OnlyTiers(actor)
	}
	app, err := s.app(ctx, actor, record.Editor, name)
	if err == nil && app.Archived {
		return app, fault.New(fault.Conflict, "app %q is archived, so its tier table takes no changes", name)
	}
	return app, err
}

// tierChange checks an edit against the live rules.
func (s *Service) tierChange(ctx context.Context, app record.App, e TierEdit) (*store.TierChange, error) {
	live, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return nil, err
	}
	table := newTierTerms(live.Set)
	if e.File != nil && len(table.tiers) == 0 {
		return nil, errNoTableTiers
	}
	if e.File != nil {
		e.Rows, err = tiercsv.Read(e.File, table.tiers)
		if err != nil {
			return nil, err
		}
	}
	if len(e.Rows) == 0 && (e.File != nil || e.Rows == nil || !e.Replace) {
		return nil, fault.Field("entries", "there are no entries; to empty the table, send replace with an empty list of entries")
	}
	rows, err := table.rows(e.Rows)
	return &store.TierChange{App: app, Rows: rows, Replace: e.Replace, Secret: table.secret}, err
}

var errNoTableTiers = fault.Field("tier", "no limit of the app takes tiers from the table: publish one with tiers and no tierBy first")

// tierTerms are what the rules ask of the table's entries.
type tierTerms struct {
	tiers  []string
	key    engine.TableKey
	secret bool
}

func newTierTerms(set *rules.Set) tierTerms {
	secret := set.TableKeysAreSecret()
	hashed := secret || !set.UsesTierTable() // keys can then only be removed, and nothing says whether they are secret
	return tierTerms{tiers: set.TableTiers(), key: engine.NewTableKey(set.TableKey(), hashed), secret: secret}
}

// rows turns entries as they were typed into rows, by rising ID and with no key twice.
func (t tierTerms) rows(typed []tiercsv.Row) ([]store.TierRow, error) {
	var problems rules.Problems
	where := func(i int) rules.Problem { return rules.Problem{Line: typed[i].Line} }
	rows := make([]store.TierRow, 0, len(typed))
	for i, entry := range typed {
		if entry.Tier != "" && len(t.tiers) == 0 {
			return nil, errNoTableTiers
		}
		row, problem := t.row(entry, where(i))
		if problem.Message != "" {
			problems.Add(problem)
			continue
		}
		row.Seq = int64(i) // only to find its line again
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b store.TierRow) int { return cmp.Or(store.CompareTierIDs(a, b), cmp.Compare(a.Seq, b.Seq)) })
	for i := 1; i < len(rows); i++ {
		if earlier, row := rows[i-1], rows[i]; earlier.ID == row.ID && earlier.Tier != row.Tier {
			problems.Add(where(int(row.Seq)).Saying("a key is given two tiers, %q and %q", earlier.Tier, row.Tier))
		}
	}
	return slices.CompactFunc(rows, func(a, b store.TierRow) bool { return a.ID == b.ID }), problems.Err()
}

func (t tierTerms) row(entry tiercsv.Row, at rules.Problem) (store.TierRow, rules.Problem) {
	at.Field = "key"
	if entry.Key == "" {
		return store.TierRow{}, at.Saying("is empty")
	}
	key, ok := t.key.Entry(entry.Key)
	if !ok {
		return store.TierRow{}, at.Saying("must be one value of the limits' key (for ip, one address), or sha256: and 64 hex digits")
	}
	at.Field = "tier"
	tier, known := t.spell(entry.Tier)
	if !known {
		return store.TierRow{}, at.Saying("%s is no tier of a limit that uses the table; those have: %s",
			tree.Quote(entry.Tier), strings.Join(t.tiers, ", "))
	}
	return store.TierRow{ID: engine.EntrySum(key), Key: key, Tier: tier}, rules.Problem{}
}

// spell returns a tier's name as the rules have it. Letter case may differ, if only one tier then fits.
func (t tierTerms) spell(typed string) (tier string, known bool) {
	if typed == "" || slices.Contains(t.tiers, typed) {
		return typed, true
	}
	fits := 0
	for _, name := range t.tiers {
		if strings.EqualFold(name, strings.TrimSpace(typed)) {
			tier = name
			fits++
		}
	}
	return tier, fits == 1
}
