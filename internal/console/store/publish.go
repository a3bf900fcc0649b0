package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// NewRelease is a release to store after Head.
type NewRelease struct {
	Head *Snapshot
	Sealed
	Set        *rules.Set
	Identities rules.Identities
	Renames    map[string]string // old name to new
	Entry      record.AuditEntry // names the app, which is created if need be
	Approved   bool              // it may enter an app that needs approval
	Restores   bool              // it ends a change, which it may do in an archived app too
	FromFile   bool              // it is an apply of the app's rule file
	Origin     string            // the app and version that it was promoted from
}

// Batch is what one transaction stores.
type Batch struct {
	Releases []NewRelease // at most one of each app
	// Unchanged has the Seq of each app whose rules the batch relies on, but leaves as they are.
	Unchanged map[string]int64
	Plans     []*Plan
	Entries   []record.AuditEntry // besides those of the releases
	Notices   []record.Notice
	Approval  map[string]bool        // whether these apps need approval from now on
	Files     map[string]AppliedFile // by app
	// A batch has at most one of these: a change to a tier table, or the request of one of Plans for such a change.
	TierChange, TierRequest *TierChange
}

// Published is a release that is stored.
type Published struct {
	AppID int64
	*Snapshot
}

// Publish commits a batch whole, each release with its audit entry and outbox row. It
// returns ErrStale if a Head or an Unchanged release is no longer live, a plan has moved on,
// or an app has been archived or has come to need approval. The results are by app.
func (s *Store) Publish(ctx context.Context, b Batch) (map[string]Published, error) {
	// Rows are locked in one order, so that two batches cannot deadlock.
	slices.SortFunc(b.Plans, func(x, y *Plan) int { return cmp.Compare(x.ID, y.ID) })
	slices.SortFunc(b.Releases, func(x, y NewRelease) int { return cmp.Compare(x.Entry.App, y.Entry.App) })
	published := make(map[string]Published, len(b.Releases))
	err := s.transact(ctx, func(tx pgx.Tx) (err error) {
		if err := holdKey(ctx, tx, b.Releases); err != nil {
			return err
		}
		for _, p := range slices.Compact(slices.Clone(b.Plans)) {
			if err := savePlan(ctx, tx, p); err != nil {
				return err
			}
		}
		if err := saveTiers(ctx, tx, b); err != nil {
			return err
		}
		if err := holdUnchanged(ctx, tx, b); err != nil {
			return err
		}
		for app, needed := range b.Approval {
			if _, err := tx.Exec(ctx, `UPDATE apps SET needs_approval = $2 WHERE name = $1`, app, needed); err != nil {
				return err
			}
		}
		for _, e := range b.Entries {
			if _, err := writeAudit(ctx, tx, e, func(rules.Change) int64 { return 0 }); err != nil {
				return err
			}
		}
		for _, n := range b.Notices {
			if err := queueNotice(ctx, tx, n); err != nil {
				return err
			}
		}
		for _, r := range b.Releases {
			if published[r.Entry.App], err = publish(ctx, tx, r); err != nil {
				return err
			}
		}
		for app, file := range b.Files {
			if err := saveAppliedFile(ctx, tx, app, file); err != nil {
				return err
			}
		}
		return nil
	})
	return published, err
}

// holdUnchanged locks the apps of the releases too, to keep to the one order.
func holdUnchanged(ctx context.Context, tx pgx.Tx, b Batch) error {
	if len(b.Unchanged) == 0 {
		return nil
	}
	names := slices.Collect(maps.Keys(b.Unchanged))
	for _, r := range b.Releases {
		names = append(names, r.Entry.App)
	}
	apps, err := collect(ctx, tx, func(a *record.App) []any { return []any{&a.Name, &a.Seq} },
		`SELECT name, seq FROM apps WHERE name = ANY ($1) ORDER BY name COLLATE "C" FOR NO KEY UPDATE`, names)
	for _, app := range apps {
		if seq, reliedOn := b.Unchanged[app.Name]; reliedOn && seq != app.Seq {
			return ErrStale
		}
	}
	return err
}

func publish(ctx context.Context, tx pgx.Tx, r NewRelease) (Published, error) {
	next := &Snapshot{Version: r.Version, Seq: r.Seq, Set: r.Set, Identities: r.Identities}
	r.Entry.Version = r.Version
	appID, err := advance(ctx, tx, r)
	if err != nil {
		return Published{}, err
	}
	if next.Lineage, err = assignLineages(ctx, tx, appID, r); err != nil {
		return Published{}, fmt.Errorf("assign lineages: %w", err)
	}
	auditID, err := writeAudit(ctx, tx, r.Entry, func(c rules.Change) int64 {
		if c.Field == "" && c.New == nil {
			return r.Head.Lineage[c.Rule]
		}
		return cmp.Or(next.Lineage[c.Rule], r.Head.Lineage[c.Rule])
	})
	if err != nil {
		return Published{}, err
	}
	next.layOut()
	order := next.layout
	count := len(order)
	if r.Head.Version > 0 && slices.Equal(order, r.Head.layout) {
		order = nil
	}
	var b pgx.Batch
	b.Queue(`
		INSERT INTO releases (app_id, version, seq, audit_id, rule_count, settings, layout, identities, from_file, promoted_from)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		appID, r.Version, r.Seq, auditID, count, r.Set.Settings, order, r.Identities, r.FromFile, r.Origin)
	if err := queueRevisions(&b, appID, r.Head, next); err != nil {
		return Published{}, err
	}
	b.Queue(`INSERT INTO outbox (app_id, version) VALUES ($1, $2)`, appID, r.Version)
	b.Queue(`NOTIFY releases`)
	return Published{appID, next}, tx.SendBatch(ctx, &b).Close()
}

// advance moves the app to the new release, which also locks out other publishers.
func advance(ctx context.Context, tx pgx.Tx, r NewRelease) (int64, error) {
	if r.Head.Version == 0 {
		if _, err := tx.Exec(ctx, `INSERT INTO apps (name) VALUES ($1) ON CONFLICT DO NOTHING`, r.Entry.App); err != nil {
			return 0, err
		}
	}
	id, err := one(ctx, tx, itself[int64], `
		UPDATE apps SET version = $2, seq = $3, envelope = $4
		WHERE name = $1 AND seq = $5 AND ($6 OR NOT needs_approval) AND ($7 OR NOT archived) RETURNING id`,
		r.Entry.App, r.Version, r.Seq, r.Envelope, r.Head.Seq, r.Approved, r.Restores)
	if errors.Is(err, ErrNotFound) {
		return 0, ErrStale
	}
	return id, err
}

// assignLineages keeps the lineage of a rule that stays or is renamed. A name that
// comes back takes up its old lineage, unless a rename has carried that elsewhere.
func assignLineages(ctx context.Context, tx pgx.Tx, appID int64, r NewRelease) (map[string]int64, error) {
	formerName := make(map[string]string, len(r.Renames))
	for old, name := range r.Renames {
		formerName[name] = old
	}
	all := r.Set.All()
	lineages := make(map[string]int64, len(all))
	taken := make(map[int64]bool, len(all))
	var added []string
	for _, rule := range all {
		name := rule.Head().Name
		former, renamed := formerName[name]
		if _, movedOn := r.Renames[name]; !renamed && !movedOn {
			former = name
		}
		if lineage, ok := r.Head.Lineage[former]; ok {
			lineages[name], taken[lineage] = lineage, true
		} else {
			added = append(added, name)
		}
	}
	if len(added) == 0 {
		return lineages, nil
	}
	var (
		name       string
		old, fresh int64
	)
	rows, _ := tx.Query(ctx, `
		SELECT n, coalesce((SELECT lineage FROM revisions WHERE app_id = $1 AND name = n ORDER BY first_version DESC LIMIT 1), 0), nextval('lineages')
		FROM unnest($2::text[]) n`, appID, added)
	_, err := pgx.ForEachRow(rows, []any{&name, &old, &fresh}, func() error {
		if old == 0 || taken[old] {
			old = fresh
		}
		lineages[name], taken[old] = old, true
		return nil
	})
	return lineages, err
}

// queueRevisions ends the revisions that next drops or changes, and starts its new ones.
func queueRevisions(b *pgx.Batch, appID int64, head, next *Snapshot) error {
	ending := head.byLineage()
	var (
		ended, started []int64
		kinds, specs   []string
	)
	for i, rule := range next.Set.All() {
		lineage := next.layout[i]
		if old := ending[lineage]; old == rule || reflect.DeepEqual(old, rule) {
			delete(ending, lineage)
			continue
		}
		spec, err := json.Marshal(rule)
		if err != nil {
			return err
		}
		started, kinds, specs = append(started, lineage), append(kinds, string(rule.Kind())), append(specs, string(spec))
	}
	for lineage := range ending {
		ended = append(ended, lineage)
	}
	b.Queue(`UPDATE revisions SET end_version = $1 WHERE lineage = ANY ($2) AND end_version IS NULL`, next.Version, ended)
	b.Queue(`
		INSERT INTO revisions (app_id, first_version, lineage, kind, spec)
		SELECT $1, $2, lineage, kind, spec::jsonb FROM unnest($3::bigint[], $4::text[], $5::text[]) AS r (lineage, kind, spec)`,
		appID, next.Version, started, kinds, specs)
	return nil
}
