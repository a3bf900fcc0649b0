package store

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Snapshot is the rules of one release. Nothing changes one once it is returned.
type Snapshot struct {
	Version, Seq int64
	Set          *rules.Set
	Lineage      map[string]int64 // by rule name; it survives edits and renames
	Identities   rules.Identities // what instances know the rules by

	layout []int64 // the lineage of each rule, in the order of Set.All
}

// NoRelease is the snapshot of an app before its first release.
var NoRelease = &Snapshot{Set: new(rules.Set), Lineage: map[string]int64{}}

// NameOf returns the name of the rule with that lineage, or "" if the release lacks it.
func (s *Snapshot) NameOf(lineage int64) string {
	for name, its := range s.Lineage {
		if its == lineage {
			return name
		}
	}
	return ""
}

// RenamesTo gives the new name of each rule that has another name in to.
func (s *Snapshot) RenamesTo(to *Snapshot) map[string]string {
	renames, before, after := map[string]string{}, s.inLayout(to.layout), to.Set.All()
	for i := range to.layout {
		if old, rule := before[i], after[i]; old != nil && old != rule && old.Head().Name != rule.Head().Name {
			renames[old.Head().Name] = rule.Head().Name
		}
	}
	return renames
}

// Snapshot returns a release's rules. It reads only the revisions that known, another
// snapshot of the app, lacks, and shares the rest with it.
func (s *Store) Snapshot(ctx context.Context, appID, version int64, known *Snapshot) (*Snapshot, error) {
	var (
		snapshot = &Snapshot{Version: version}
		settings rules.Settings
		stillSo  bool
	)
	err := s.pool.QueryRow(ctx, `
		SELECT seq, settings, identities,
			(SELECT layout FROM releases WHERE app_id = $1 AND version <= $2 AND layout IS NOT NULL ORDER BY version DESC LIMIT 1),
			EXISTS (SELECT FROM releases WHERE app_id = $1 AND version = $3 AND seq = $4)
		FROM releases WHERE app_id = $1 AND version = $2`,
		appID, version, known.Version, known.Seq).Scan(&snapshot.Seq, &settings, &snapshot.Identities, &snapshot.layout, &stillSo)
	if err != nil {
		return nil, err
	}
	if !stillSo { // the database was restored from a backup
		known = NoRelease
	}
	var (
		lineage int64
		kind    rules.Kind
		spec    []byte
		read    = map[int64]rules.Rule{}
	)
	rows, _ := s.pool.Query(ctx, `
		SELECT lineage, kind, spec FROM revisions
		WHERE app_id = $1 AND first_version <= $2 AND (end_version IS NULL OR end_version > $2)
			AND (first_version > $3 OR end_version <= $3)`, appID, version, known.Version)
	_, err = pgx.ForEachRow(rows, []any{&lineage, &kind, &spec}, func() error {
		rule := rules.New(kind)
		read[lineage] = rule
		return json.Unmarshal(spec, rule)
	})
	if err != nil {
		return nil, fmt.Errorf("read the rules of release %d: %w", version, err)
	}
	snapshot.assemble(settings, read, known)
	return snapshot, nil
}

// assemble fills in the rules of s's layout, from those that were read and else from known. It looks
// into none of those that it shares, as tens of thousands would each have to be fetched from memory.
func (s *Snapshot) assemble(settings rules.Settings, read map[int64]rules.Rule, known *Snapshot) {
	unused, ordered := known.byLineage(), make([]rules.Rule, len(s.layout))
	for i, lineage := range s.layout {
		if ordered[i] = read[lineage]; ordered[i] == nil {
			ordered[i] = unused[lineage]
			delete(unused, lineage)
		}
	}
	s.Set, s.Lineage = rules.NewSet(settings, ordered), maps.Clone(known.Lineage)
	for _, rule := range unused {
		delete(s.Lineage, rule.Head().Name)
	}
	for lineage, rule := range read {
		s.Lineage[rule.Head().Name] = lineage
	}
	if !slices.Equal(s.Set.All(), ordered) { // stored with the kinds in another order
		s.layOut()
	}
}

// layOut derives the layout from the set and its lineages.
func (s *Snapshot) layOut() {
	s.layout = make([]int64, 0, len(s.Lineage)) // never nil, which in a release's row stands for the layout before
	for _, rule := range s.Set.All() {
		s.layout = append(s.layout, s.Lineage[rule.Head().Name])
	}
}

// inLayout returns the rule that s has for each of the lineages, or nil.
func (s *Snapshot) inLayout(layout []int64) []rules.Rule {
	if slices.Equal(s.layout, layout) {
		return s.Set.All()
	}
	own, found := s.byLineage(), make([]rules.Rule, len(layout))
	for i, lineage := range layout {
		found[i] = own[lineage]
	}
	return found
}

func (s *Snapshot) byLineage() map[int64]rules.Rule {
	found, all := make(map[int64]rules.Rule, len(s.layout)), s.Set.All()
	for i, lineage := range s.layout {
		found[lineage] = all[i]
	}
	return found
}
