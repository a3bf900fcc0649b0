package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// Bound is an app that is bound to Sentinel.
type Bound struct {
	record.Binding
	App       record.App
	Instances int    // that share its cluster limits; at least 1
	Adopted   string // the digest of an export that Nacos holds in its owners' words
	Lists     map[sentinel.Type]List
	Replaces  record.Binding // for Bind: the binding that was read, if there was one
}

// List is what is known of one data ID. Content is named by its digest.
type List struct {
	Version     int64    // the release that it was last seen to hold
	Replaceable []string // what a delivery may write over, with the marks of Ours and Wiped
	Outside     string   // anything else that it holds
}

const targetMark = "for %d instances, token server %t"

// Ours is what Replaceable has for content that Sluice wrote for a target. The
// mark beside the digest tells later which counts an outside edit started from.
func Ours(digest string, t sentinel.Target) []string {
	return []string{digest, fmt.Sprintf(targetMark, t.Instances, t.TokenServer)}
}

// PublishedFor returns the target that the list was last written for, and that of any
// write not yet read back. It has none for a list that is newly bound.
func (l List) PublishedFor() (targets []sentinel.Target) {
	for _, mark := range l.Replaceable {
		var t sentinel.Target
		if _, err := fmt.Sscanf(mark, targetMark, &t.Instances, &t.TokenServer); err == nil {
			targets = append(targets, t)
		}
	}
	return targets
}

// Target is the app as the exporter sees it.
func (b Bound) Target() sentinel.Target {
	return sentinel.Target{Gateway: b.Gateway, Instances: b.Instances, TokenServer: b.TokenServer != ""}
}

const selectBound = `
	SELECT ` + appColumns + `, b.gateway, b.token_server, b.adopted, l.nacos_group, l.data_ids, l.lists,
		greatest(1, (SELECT count(*) FROM sentinel_machines WHERE app_id = a.id) +
			` + goSharers + `)
	FROM sentinel_bindings b JOIN apps a ON a.id = b.app_id, LATERAL (
		SELECT min(nacos_group) AS nacos_group, json_object_agg(type, data_id) AS data_ids,
			json_object_agg(type, json_build_object('version', version, 'replaceable', replaceable, 'outside', outside_id)) AS lists
		FROM sentinel_lists WHERE app_id = a.id) l`

func boundFields(b *Bound) []any {
	return append(appFields(&b.App), &b.Gateway, &b.TokenServer, &b.Adopted, &b.Group, &b.DataIDs, &b.Lists, &b.Instances)
}

// Bound returns an app's binding, or ErrNotFound.
func (s *Store) Bound(ctx context.Context, appID int64) (Bound, error) {
	return one(ctx, s.pool, boundFields, selectBound+` WHERE a.id = $1`, appID)
}

// AllBound returns every binding.
func (s *Store) AllBound(ctx context.Context) ([]Bound, error) {
	return collect(ctx, s.pool, boundFields, selectBound)
}

// Bind stores the binding of e.App and has its live release delivered again. Of
// b.Lists, only those with a new data ID count. ErrExists means that another app has one,
// and ErrStale that the binding is no longer b.Replaces.
func (s *Store) Bind(ctx context.Context, b Bound, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM apps WHERE id = $1 FOR NO KEY UPDATE`, b.App.ID); err != nil {
			return err
		}
		current, err := one(ctx, tx, boundFields, selectBound+` WHERE a.id = $1`, b.App.ID)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if !reflect.DeepEqual(current.Binding, b.Replaces) && !reflect.DeepEqual(current.Binding, b.Binding) {
			return ErrStale
		}
		id, err := one(ctx, tx, itself[int64], `
			INSERT INTO sentinel_bindings SELECT id, $2, $3, $4 FROM apps WHERE name = $1
			ON CONFLICT (app_id) DO UPDATE SET gateway = $2, token_server = $3, adopted = $4 RETURNING app_id`,
			e.App, b.Gateway, b.TokenServer, b.Adopted)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(`DELETE FROM sentinel_lists WHERE app_id = $1 AND (nacos_group <> $2 OR data_id IS DISTINCT FROM $3::jsonb ->> type)`, id, b.Group, b.DataIDs)
		for _, typ := range slices.Sorted(maps.Keys(b.Lists)) {
			batch.Queue(`
				INSERT INTO sentinel_lists (app_id, type, nacos_group, data_id, version, replaceable) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (app_id, type) DO NOTHING`, id, typ, b.Group, b.DataIDs[typ], b.Lists[typ].Version, b.Lists[typ].Replaceable)
		}
		batch.Queue(redeliver, id)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

const redeliver = `UPDATE outbox o SET state = 'pending', error = '' FROM apps a WHERE a.id = $1 AND (o.app_id, o.version) = (a.id, a.version)`

// Unbind forgets an app's binding and its Java instances, or returns ErrNotFound.
func (s *Store) Unbind(ctx context.Context, appID int64, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `UPDATE boots SET stopped = true WHERE app_id = $1 AND kind = $2`, appID, record.SentinelKind); err != nil {
			return err
		}
		return affecting(ErrNotFound)(tx.Exec(ctx, `DELETE FROM sentinel_bindings WHERE app_id = $1`, appID))
	})
}

// WillWrite records content as ours before it is sent, so that a console that dies
// in between does not later take it for someone's edit.
func (s *Store) WillWrite(ctx context.Context, appID int64, dataID string, ours []string) error {
	_, err := s.pool.Exec(ctx, `
		WITH rewritten AS (UPDATE sentinel_bindings SET adopted = '' WHERE app_id = $1 AND adopted <> '')
		UPDATE sentinel_lists SET replaceable = replaceable || $3::text[] WHERE app_id = $1 AND data_id = $2 AND NOT replaceable @> $3`, appID, dataID, ours)
	return err
}

// Wiped, among what is replaceable, says that Nacos has lost its data: nobody deleted the list.
const Wiped = "wiped"

// NoteWiped adds Wiped to each of an app's lists.
func (s *Store) NoteWiped(ctx context.Context, appID int64) error {
	_, err := s.pool.Exec(ctx, `UPDATE sentinel_lists SET replaceable = replaceable || $2::text WHERE app_id = $1 AND $2 <> ALL (replaceable)`, appID, Wiped)
	return err
}

// SettleList records that a data ID holds a release, and nothing else is ours.
func (s *Store) SettleList(ctx context.Context, appID int64, dataID string, version int64, ours []string) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE sentinel_lists SET version = $3, replaceable = $4, outside = NULL, outside_id = NULL, outside_at = NULL
		WHERE app_id = $1 AND data_id = $2`, appID, dataID, version, ours)
	return err
}

// NoteDrift records an outside edit.
func (s *Store) NoteDrift(ctx context.Context, appID int64, dataID, digest, content string, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `UPDATE sentinel_lists SET outside = $4, outside_id = $3, outside_at = now() WHERE app_id = $1 AND data_id = $2`,
			appID, dataID, digest, append([]byte{}, content...))
		return err
	})
}

// GiveUpDrift lets deliveries write over an outside edit, or returns ErrNotFound if Nacos has moved on.
func (s *Store) GiveUpDrift(ctx context.Context, appID int64, digest string, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		var batch pgx.Batch
		batch.Queue(`UPDATE sentinel_bindings SET adopted = '' WHERE app_id = $1`, appID)
		batch.Queue(redeliver, appID)
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return affecting(ErrNotFound)(tx.Exec(ctx, `
			UPDATE sentinel_lists SET replaceable = replaceable || outside_id, outside = NULL, outside_id = NULL, outside_at = NULL
			WHERE app_id = $1 AND outside_id = $2`, appID, digest))
	})
}

// Drifts returns the outside edits that wait for a decision, of one app or, for 0, of all that are not archived.
func (s *Store) Drifts(ctx context.Context, appID int64) ([]record.Drift, error) {
	return collect(ctx, s.pool, func(d *record.Drift) []any { return []any{&d.ID, &d.App, &d.Type, &d.DataID, &d.Since, &d.Base} }, `
		SELECT outside_id, a.name, type, data_id, outside_at, l.version FROM sentinel_lists l JOIN apps a ON a.id = l.app_id
		WHERE outside_id IS NOT NULL AND (a.id = $1 OR $1::bigint = 0 AND NOT a.archived) ORDER BY a.name, data_id`, appID)
}

// DriftContent returns what an outside edit wrote, or ErrNotFound if Nacos has moved on.
func (s *Store) DriftContent(ctx context.Context, appID int64, digest string) ([]byte, error) {
	return one(ctx, s.pool, itself[[]byte], `SELECT outside FROM sentinel_lists WHERE app_id = $1 AND outside_id = $2`, appID, digest)
}

// TakenFlowIDs returns those of ids that a live rule of another bound app has.
func (s *Store) TakenFlowIDs(ctx context.Context, appID int64, ids []int64) ([]int64, error) {
	return collect(ctx, s.pool, itself[int64], `
		SELECT (spec ->> 'flowId')::bigint FROM revisions JOIN sentinel_bindings USING (app_id)
		WHERE end_version IS NULL AND spec ? 'flowId' AND (spec ->> 'flowId')::bigint = ANY ($2) AND app_id <> $1`, appID, ids)
}
