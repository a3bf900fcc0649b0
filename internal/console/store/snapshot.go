package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Snapshot is the rules of one release. Nothing changes one once it is returned.
type Snapshot struct {
	Version, Seq int64
	Set          *rules.Set
	Lineage      map[string]int64 // by rule name; it survives edits and renames
	Identities   rules.Identities // what instances know the rules by
}

// NoRelease is the snapshot of an app before its first release.
var NoRelease = &Snapshot{Set: new(rules.Set)}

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
	gone := map[int64]string{}
	for name, lineage := range s.Lineage {
		if to.Lineage[name] != lineage {
			gone[lineage] = name
		}
	}
	renames := map[string]string{}
	for name, lineage := range to.Lineage {
		if old, ok := gone[lineage]; ok {
			renames[old] = name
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
		layout   []int64
		stillSo  bool
	)
	err := s.pool.QueryRow(ctx, `
		SELECT seq, settings, identities,
			(SELECT layout FROM releases WHERE app_id = $1 AND version <= $2 AND layout IS NOT NULL ORDER BY version DESC LIMIT 1),
			EXISTS (SELECT FROM releases WHERE app_id = $1 AND version = $3 AND seq = $4)
		FROM releases WHERE app_id = $1 AND version = $2`,
		appID, version, known.Version, known.Seq).Scan(&snapshot.Seq, &settings, &snapshot.Identities, &layout, &stillSo)
	if err != nil {
		return nil, err
	}
	if !stillSo { // the database was restored from a backup
		known = NoRelease
	}
	byLineage := make(map[int64]rules.Rule, len(layout))
	for _, rule := range known.Set.All() {
		byLineage[known.Lineage[rule.Head().Name]] = rule
	}

	var (
		lineage int64
		kind    rules.Kind
		spec    []byte
	)
	rows, _ := s.pool.Query(ctx, `
		SELECT lineage, kind, spec FROM revisions
		WHERE app_id = $1 AND first_version <= $2 AND (end_version IS NULL OR end_version > $2)
			AND (first_version > $3 OR end_version <= $3)`, appID, version, known.Version)
	_, err = pgx.ForEachRow(rows, []any{&lineage, &kind, &spec}, func() error {
		rule := rules.New(kind)
		byLineage[lineage] = rule
		return json.Unmarshal(spec, rule)
	})
	if err != nil {
		return nil, fmt.Errorf("read the rules of release %d: %w", version, err)
	}

	ordered := make([]rules.Rule, len(layout))
	snapshot.Lineage = make(map[string]int64, len(layout))
	for i, lineage := range layout {
		ordered[i] = byLineage[lineage]
		snapshot.Lineage[ordered[i].Head().Name] = lineage
	}
	snapshot.Set = rules.NewSet(settings, ordered)
	return snapshot, nil
}
