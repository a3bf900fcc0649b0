package store

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Beat is one heartbeat of a Java process.
type Beat struct {
	Address    string // of its command port; also the ID of its instance and boot
	Host       string
	Version    string // of Sentinel
	ClockAhead time.Duration
}

// Machine is a Java process that is due to be polled.
type Machine struct {
	Beat
	AppID   int64
	Counted int64       // the last second, on its clock, whose counts are stored or not wanted
	Hello   wire.Hello  // its Host and Address, as last stored
	Status  wire.Status // likewise
	// Calling means that it has sent a heartbeat lately, and since it last answered.
	Calling bool
	// Housemates are the app's machines on its host, itself included, by address. There are none if it is alone.
	Housemates []Housemate
}

// A Housemate is one of several Java processes of an app on a host, which may share a metric log.
type Housemate struct {
	Address string
	Acked   int64 // the last second whose counts it has stored, or zero
	Live    bool  // its last poll was answered, and not long ago
}

// Beat records a heartbeat, or returns ErrNotFound if the app is not bound to Sentinel
// or has its most machines. A new machine's counts are wanted after the second since,
// but not those that a silent one of its host has given, as the two share a log.
func (s *Store) Beat(ctx context.Context, app string, b Beat, since int64, most int) error {
	return affecting(ErrNotFound)(s.pool.Exec(ctx, `
		INSERT INTO sentinel_machines AS m (address, app_id, host, version, clock_ahead, since)
		SELECT $2, a.id, $3, $4, $5, greatest($6,
			(SELECT max(acked) FROM boots WHERE app_id = a.id AND kind = $8 AND host = $3 AND (stopped OR seen_at < now() - interval '5 seconds')))
		FROM apps a JOIN sentinel_bindings ON app_id = a.id
		WHERE name = $1 AND (SELECT count(*) FROM sentinel_machines WHERE app_id = a.id AND address <> $2) < $7
		ON CONFLICT (address) DO UPDATE SET app_id = excluded.app_id, host = $3, version = $4, clock_ahead = $5, beat_at = now(),
			since = CASE WHEN m.app_id = excluded.app_id THEN m.since ELSE excluded.since END`,
		app, b.Address, b.Host, b.Version, b.ClockAhead, since, most, record.SentinelKind))
}

// ClaimMachines returns, by app ID, the machines that sent a heartbeat within silence, and that no console has claimed within gap.
func (s *Store) ClaimMachines(ctx context.Context, gap, silence time.Duration) (map[int64][]Machine, error) {
	machines, err := collect(ctx, s.pool, func(m *Machine) []any {
		return []any{&m.AppID, &m.Address, &m.Host, &m.Version, &m.ClockAhead, &m.Counted, &m.Status, &m.Hello.Host, &m.Hello.Address, &m.Calling}
	}, `
		WITH m AS (
			UPDATE sentinel_machines SET polled_at = now() WHERE address IN (
				SELECT address FROM sentinel_machines WHERE polled_at < now() - $1::interval AND beat_at > now() - $2::interval FOR UPDATE SKIP LOCKED)
			RETURNING *)
		SELECT m.app_id, m.address, m.host, m.version, m.clock_ahead, coalesce(nullif(b.acked, 0), m.since), coalesce(b.status, '{}'),
			coalesce(b.host, ''), coalesce(b.address, ''), m.beat_at > greatest(m.answered_at, now() - $2::interval / 4)
		FROM m LEFT JOIN boots b ON (b.app_id, b.boot) = (m.app_id, m.address)`, gap, silence)
	if err != nil || len(machines) == 0 {
		return nil, err
	}
	housemates, err := s.housemates(ctx)
	byApp := map[int64][]Machine{}
	for _, m := range machines {
		m.Housemates = housemates[appHost{m.AppID, m.Host}]
		byApp[m.AppID] = append(byApp[m.AppID], m)
	}
	return byApp, err
}

type appHost struct {
	app  int64
	host string
}

func (s *Store) housemates(ctx context.Context) (map[appHost][]Housemate, error) {
	type housed struct {
		appHost
		Housemate
	}
	all, err := collect(ctx, s.pool, func(h *housed) []any { return []any{&h.app, &h.host, &h.Address, &h.Acked, &h.Live} }, `
		SELECT m.app_id, m.host, m.address, coalesce(b.acked, 0), coalesce(NOT `+wasAway+`, false)
		FROM (SELECT *, count(*) OVER (PARTITION BY app_id, host) AS housed FROM sentinel_machines) m
		LEFT JOIN boots b ON (b.app_id, b.boot) = (m.app_id, m.address)
		WHERE housed > 1 ORDER BY m.address`)
	byHost := map[appHost][]Housemate{}
	for _, h := range all {
		byHost[h.appHost] = append(byHost[h.appHost], h.Housemate)
	}
	return byHost, err
}

// MachineAnswered records that a poll reached the machine.
func (s *Store) MachineAnswered(ctx context.Context, address string) error {
	_, err := s.pool.Exec(ctx, `UPDATE sentinel_machines SET answered_at = now() WHERE address = $1`, address)
	return err
}

// ForgetMachines deletes the machines that have sent no heartbeat within silence, and resources long unlisted.
func (s *Store) ForgetMachines(ctx context.Context, silence time.Duration) error {
	_, err := s.pool.Exec(ctx, `
		WITH unlisted AS (DELETE FROM sentinel_resources WHERE seen_on < current_date - 90)
		DELETE FROM sentinel_machines WHERE beat_at < now() - $1::interval`, silence)
	return err
}

// NoteResources records the resources that an instance has listed, up to most for its app.
func (s *Store) NoteResources(ctx context.Context, appID int64, names []string, most int) error {
	_, err := s.pool.Exec(ctx, `
		WITH listed AS (SELECT DISTINCT name FROM unnest($2::text[]) name), known AS (SELECT name, seen_on FROM sentinel_resources WHERE app_id = $1)
		INSERT INTO sentinel_resources (app_id, name)
		SELECT $1, name FROM (
			SELECT name FROM listed JOIN known USING (name) WHERE seen_on < current_date
			UNION ALL (SELECT name FROM listed EXCEPT SELECT name FROM known LIMIT greatest(0, $3 - (SELECT count(*) FROM known)))
		) news ORDER BY name
		ON CONFLICT (app_id, name) DO UPDATE SET seen_on = current_date`, appID, names, most)
	return err
}

// ListedResources returns the resources that an app's Java instances have listed.
func (s *Store) ListedResources(ctx context.Context, appID int64) ([]string, error) {
	return collect(ctx, s.pool, itself[string], `SELECT name FROM sentinel_resources WHERE app_id = $1`, appID)
}

// PolledApps returns the apps that have Java instances.
func (t Traffic) PolledApps(ctx context.Context) (map[int64]bool, error) {
	ids, err := collect(ctx, t.tx, itself[int64], `SELECT DISTINCT app_id FROM sentinel_machines`)
	polled := make(map[int64]bool, len(ids))
	for _, id := range ids {
		polled[id] = true
	}
	return polled, err
}
