package store

import (
	"context"
	"time"
)

// A NameSpan is a time in which a rule had one name.
type NameSpan struct {
	Name    string
	Lineage int64
	From    time.Time
	Until   time.Time // zero while the live release has it
}

// Names returns the names of one rule, oldest first: of the rule that has name now or,
// if none does, that had it last. A time in which the rule was deleted is in no span.
func (s *Store) Names(ctx context.Context, appID int64, name string) ([]NameSpan, error) {
	type revision struct {
		NameSpan
		end *time.Time
	}
	revisions, err := collect(ctx, s.pool, func(r *revision) []any { return []any{&r.Name, &r.Lineage, &r.From, &r.end} }, `
		SELECT v.name, v.lineage,
			(SELECT e.time FROM releases r JOIN audit e ON e.id = r.audit_id WHERE (r.app_id, r.version) = (v.app_id, v.first_version)),
			(SELECT e.time FROM releases r JOIN audit e ON e.id = r.audit_id WHERE (r.app_id, r.version) = (v.app_id, v.end_version))
		FROM revisions v
		WHERE v.lineage = (SELECT lineage FROM revisions WHERE app_id = $1 AND name = $2 ORDER BY first_version DESC LIMIT 1)
		ORDER BY v.first_version`, appID, name)
	var spans []NameSpan
	for _, r := range revisions {
		if r.end != nil {
			r.Until = *r.end
		}
		last := len(spans) - 1
		if last >= 0 && spans[last].Name == r.Name && spans[last].Until.Equal(r.From) {
			spans[last].Until = r.Until
		} else {
			spans = append(spans, r.NameSpan)
		}
	}
	return spans, err
}
