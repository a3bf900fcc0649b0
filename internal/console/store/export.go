package store

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
)

// EachAuditChange streams the changes of some entries, the newest entry first. With
// a rule, only its changes. It holds a connection until visit has seen them all.
func (s *Store) EachAuditChange(ctx context.Context, entryIDs []int64, rule string, visit func(entryID int64, change json.RawMessage) error) error {
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	var (
		id     int64
		change []byte
	)
	rows, _ := s.pool.Query(ctx, `
		SELECT audit_id, change::text FROM audit_changes
		WHERE audit_id = ANY ($1) AND ($2 = '' OR lineage = ANY (ARRAY(SELECT lineage FROM revisions WHERE name = $2)))
		ORDER BY audit_id DESC, position`, entryIDs, rule)
	_, err := pgx.ForEachRow(rows, []any{&id, &change}, func() error { return visit(id, change) })
	return err
}
