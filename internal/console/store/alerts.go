package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

const lastingSilence = `CASE WHEN (silence ->> 'until')::timestamptz > now() THEN silence END`

// Alerts returns every alert, by app and name.
func (s *Store) Alerts(ctx context.Context) ([]record.Alert, error) {
	fields := func(a *record.Alert) []any {
		// The spec comes first, as it sets the whole alert.
		return []any{restoring[storedAlert](a), &a.ID, &a.Revision, &a.NamedIn, restoring[*storedSilence](&a.Silence), &a.Channels}
	}
	return collect(ctx, s.pool, fields, `
		SELECT spec, id, revision, named_in, `+lastingSilence+`,
			ARRAY(SELECT name FROM alert_routes JOIN alert_channels c ON c.id = channel_id WHERE alert_id = a.id ORDER BY name COLLATE "C")
		FROM alerts a ORDER BY spec ->> 'app' NULLS FIRST, spec ->> 'name'`)
}

// SaveAlert stores a, as a new alert if its ID is 0, and returns its ID. It returns
// ErrExists for a name that is taken, and ErrStale if the alert or a channel is gone,
// or the alert is no longer at a.Revision.
func (s *Store) SaveAlert(ctx context.Context, a record.Alert, e record.AuditEntry) (id int64, err error) {
	id, channels, spec := a.ID, a.Channels, storeAlert(a)
	err = s.audited(ctx, e, func(tx pgx.Tx) (err error) {
		if id == 0 {
			id, err = one(ctx, tx, itself[int64], `
				INSERT INTO alerts (app_id, spec, named_in) VALUES ((SELECT id FROM apps WHERE name = $1), $2, $3) RETURNING id`,
				a.App, spec, a.NamedIn)
		} else {
			err = affecting(ErrStale)(tx.Exec(ctx, `
				UPDATE alerts SET spec = $2, named_in = $3, revision = revision + 1 WHERE id = $1 AND revision = $4`,
				id, spec, a.NamedIn, a.Revision))
		}
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `DELETE FROM alert_routes WHERE alert_id = $1`, id); err != nil {
			return err
		}
		tag, err := tx.Exec(ctx, `INSERT INTO alert_routes SELECT $1, id FROM alert_channels WHERE name = ANY ($2) FOR KEY SHARE`, id, channels)
		if err == nil && tag.RowsAffected() != int64(len(channels)) {
			return ErrStale
		}
		return err
	})
	return id, err
}

// DeleteAlert deletes an alert, or returns ErrStale if it is gone.
func (s *Store) DeleteAlert(ctx context.Context, id int64, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		return affecting(ErrStale)(tx.Exec(ctx, `DELETE FROM alerts WHERE id = $1`, id))
	})
}

// SetSilence stores an alert's silence, or ends it for nil. It returns ErrStale if the alert is gone.
func (s *Store) SetSilence(ctx context.Context, id int64, silence *record.Silence, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		return affecting(ErrStale)(tx.Exec(ctx, `UPDATE alerts SET silence = $2 WHERE id = $1`, id, (*storedSilence)(silence)))
	})
}

// IncidentState is an incident as it is tracked from one evaluation to the next.
type IncidentState struct {
	record.Incident
	Firing    bool
	Told      []string  // the channels that were sent its start
	CalmSince time.Time // when the condition ceased to hold
	LastHeard time.Time // of the last of its lost instances
	NamedIn   int64     // the release whose name for the rule Subject is
}

// FiringIncidents returns those that have fired and not cleared, newest first.
func (s *Store) FiringIncidents(ctx context.Context) ([]record.Incident, error) {
	return collect(ctx, s.pool, func(i *record.Incident) []any { return []any{restoring[storedIncident](i)} }, `
		SELECT state || jsonb_build_object('silencedUntil', (`+lastingSilence+`) -> 'until')
		FROM incidents LEFT JOIN alerts ON id = (state -> 'alertId')::bigint
		WHERE (state -> 'firing')::boolean ORDER BY (state ->> 'since')::timestamptz DESC, key`)
}

// Round is one evaluation of the alerts. What it writes is committed together.
type Round struct {
	// Last is when the round before began, and Resumed when rounds last began again after a gap.
	Last, Resumed time.Time
	Incidents     map[string]IncidentState
	writes        pgx.Batch
}

// Keep stores an incident.
func (r *Round) Keep(key string, state IncidentState) {
	r.writes.Queue(`INSERT INTO incidents VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET state = $2`, key, storeIncidentState(state))
}

// Forget deletes an incident.
func (r *Round) Forget(key string) { r.writes.Queue(`DELETE FROM incidents WHERE key = $1`, key) }

// Send queues an event for those of the channels that exist.
func (r *Round) Send(channels []string, e record.Event) {
	r.writes.Queue(`INSERT INTO alert_messages (channel_id, event) SELECT id, $2 FROM alert_channels WHERE name = ANY ($1) FOR KEY SHARE`,
		channels, storeEvent(e))
}

// Now is the database's time, which all consoles share.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	return one(ctx, s.pool, itself[time.Time], `SELECT now()`)
}

// EvaluateAlerts runs a round, unless one is running or has begun within gap of now.
func (s *Store) EvaluateAlerts(ctx context.Context, now time.Time, gap time.Duration, evaluate func(*Round) error) error {
	return s.transact(ctx, func(tx pgx.Tx) error {
		rounds, err := collect(ctx, tx, func(r *Round) []any { return []any{&r.Last, &r.Resumed} }, `
			SELECT coalesce(evaluated_at, $1), coalesce(resumed_at, 'epoch') FROM alert_clock
			WHERE evaluated_at IS NULL OR evaluated_at NOT BETWEEN $1::timestamptz - $2::interval AND $1::timestamptz + $2::interval
			FOR UPDATE SKIP LOCKED`, now, gap)
		if err != nil || len(rounds) == 0 {
			return err
		}
		// A statement of its own sees all that the round before committed.
		r := &rounds[0]
		r.Incidents, err = incidents(ctx, tx)
		if err != nil {
			return err
		}
		if err := evaluate(r); err != nil {
			return err
		}
		r.writes.Queue(`UPDATE alert_clock SET evaluated_at = $1, resumed_at = $2`, now, r.Resumed)
		return tx.SendBatch(ctx, &r.writes).Close()
	})
}

func incidents(ctx context.Context, q querier) (map[string]IncidentState, error) {
	var (
		key   string
		state IncidentState
		all   = map[string]IncidentState{}
	)
	rows, _ := q.Query(ctx, `SELECT key, state FROM incidents`)
	_, err := pgx.ForEachRow(rows, []any{&key, restoring[storedIncidentState](&state)}, func() error {
		all[key] = state
		return nil
	})
	return all, err
}
