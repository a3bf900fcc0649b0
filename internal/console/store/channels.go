package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// ErrInUse refuses to delete a channel that an alert sends to.
var ErrInUse = errors.New("it is in use")

// Endpoint is a channel with its secrets.
type Endpoint struct {
	ID          int64
	Name        string
	Kind        record.ChannelKind
	Language    string
	URL, Secret string
	Failures    int // in a row
	Revision    int64
}

const endpointColumns = `id, name, kind, language, url, secret, failures, revision`

func endpointFields(e *Endpoint) []any {
	return []any{&e.ID, &e.Name, &e.Kind, &e.Language, &e.URL, &e.Secret, &e.Failures, &e.Revision}
}

// Channels returns every channel, by name.
func (s *Store) Channels(ctx context.Context) ([]record.Channel, error) {
	return collect(ctx, s.pool, func(c *record.Channel) []any {
		return []any{&c.Name, &c.Kind, &c.Language, &c.Signed, &c.Waiting, &c.Error, &c.LastSent, &c.Revision}
	}, `
		SELECT name, kind, language, secret <> '', (SELECT count(*) FROM alert_messages WHERE channel_id = c.id), error, sent_at, revision
		FROM alert_channels c ORDER BY name`)
}

// Endpoint returns the channel with that name.
func (s *Store) Endpoint(ctx context.Context, name string) (Endpoint, error) {
	return one(ctx, s.pool, endpointFields, `SELECT `+endpointColumns+` FROM alert_channels WHERE name = $1`, name)
}

// SaveEndpoint stores c, as a new channel if its ID is 0, or returns ErrExists. It returns ErrStale
// for one that is no longer at c.Revision. A channel that was failing is tried again at once.
func (s *Store) SaveEndpoint(ctx context.Context, c Endpoint, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		if c.ID == 0 {
			_, err := tx.Exec(ctx, `INSERT INTO alert_channels (name, kind, language, url, secret) VALUES ($1, $2, $3, $4, $5)`,
				c.Name, c.Kind, c.Language, c.URL, c.Secret)
			return err
		}
		err := affecting(ErrStale)(tx.Exec(ctx, `
			UPDATE alert_channels SET language = $2, url = $3, secret = $4, failures = 0, error = '', due_at = now(), revision = revision + 1
			WHERE id = $1 AND revision = $5`, c.ID, c.Language, c.URL, c.Secret, c.Revision))
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, makeDue, c.ID)
		return err
	})
}

// DeleteChannel deletes a channel and what waits for it, or returns ErrNotFound or ErrInUse.
func (s *Store) DeleteChannel(ctx context.Context, name string, e record.AuditEntry) error {
	err := s.audited(ctx, e, func(tx pgx.Tx) error {
		return affecting(ErrNotFound)(tx.Exec(ctx, `DELETE FROM alert_channels WHERE name = $1`, name))
	})
	const foreignKeyViolation = "23503"
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == foreignKeyViolation {
		return ErrInUse
	}
	return err
}

// noticeChannels selects the channels of the enabled alerts that cover the app $1.
const noticeChannels = `SELECT channel_id FROM alert_routes JOIN alerts a ON a.id = alert_id
	WHERE coalesce(spec ->> 'app', $1) = $1 AND NOT spec ? 'disabled'`

// NoticeChannels names the channels that a notice about an app goes to.
func (s *Store) NoticeChannels(ctx context.Context, app string) ([]string, error) {
	return collect(ctx, s.pool, itself[string], `SELECT name FROM alert_channels WHERE id IN (`+noticeChannels+`) ORDER BY name`, app)
}

// Notify queues a notice for each channel of the enabled alerts that cover its app.
func (s *Store) Notify(ctx context.Context, n record.Notice) error {
	return s.transact(ctx, func(tx pgx.Tx) error { return queueNotice(ctx, tx, n) })
}

// queueNotice is Notify within a transaction: the notice is sent only if that commits.
func queueNotice(ctx context.Context, tx pgx.Tx, n record.Notice) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO alert_messages (channel_id, event)
		SELECT id, CASE WHEN language = 'zh' AND $3 <> '' THEN $2::jsonb || jsonb_build_object('text', $3::text) ELSE $2 END
		FROM alert_channels WHERE id IN (`+noticeChannels+`)
		FOR KEY SHARE`,
		n.App, storedEvent{ID: rand.Text(), Type: record.Noticed, Time: time.Now().UTC(), App: n.App, Text: n.Text}, n.Chinese)
	return err
}

// Message is an event that waits for a channel.
type Message struct {
	ID int64
	record.Event
	Failures int // for which it may be to blame
	Brevity  int // how much of it is left out, since a chat refused it
}

func messageFields(m *Message) []any {
	return []any{&m.ID, restoring[storedEvent](&m.Event), &m.Failures, &m.Brevity}
}

const makeDue = `UPDATE alert_messages SET due_at = now() WHERE channel_id = $1 AND due_at > now()`

// ClaimEndpoints returns the channels that have messages and are due. No other
// console is given one until it is released, or lease has passed.
func (s *Store) ClaimEndpoints(ctx context.Context, lease time.Duration) ([]Endpoint, error) {
	return collect(ctx, s.pool, endpointFields, `
		UPDATE alert_channels SET claimed_until = now() + $1 WHERE id IN (
			SELECT id FROM alert_channels c
			WHERE due_at <= now() AND claimed_until <= now()
				AND EXISTS (SELECT FROM alert_messages m WHERE channel_id = c.id AND m.due_at <= now())
			FOR NO KEY UPDATE SKIP LOCKED)
		RETURNING `+endpointColumns, lease)
}

// Messages returns the oldest of a channel's messages.
func (s *Store) Messages(ctx context.Context, channelID int64, limit int) ([]Message, error) {
	return collect(ctx, s.pool, messageFields,
		`SELECT id, event, failures, brevity FROM alert_messages WHERE channel_id = $1 ORDER BY id LIMIT $2`, channelID, limit)
}

// Overtakers returns those of a channel's messages that are due and may go ahead of one that fails, the least tried
// first. The end of an incident stays behind its start, until that has failed patience times.
func (s *Store) Overtakers(ctx context.Context, channelID int64, patience, limit int) ([]Message, error) {
	return collect(ctx, s.pool, messageFields, `
		SELECT id, event, failures, brevity FROM (
			SELECT *, event -> 'incident' ? 'id' AND lag(failures) OVER (PARTITION BY event -> 'incident' ->> 'id' ORDER BY id) < $2 AS behind
			FROM alert_messages WHERE channel_id = $1) m
		WHERE due_at <= now() AND behind IS NOT TRUE ORDER BY failures, id LIMIT $3`, channelID, patience, limit)
}

// Attempt is how a turn at sending went.
type Attempt struct {
	Sent, GivenUp []int64 // IDs of messages
	Setbacks      []Setback
	// InOrder means that the oldest message was sent, so those behind it have no more cause to wait.
	InOrder bool
	Failure string // "" if there was none
	Rest    time.Duration
}

// A Setback is a message as it is after a failure, and how long it then waits.
type Setback struct {
	Message
	Wait time.Duration
}

// ReleaseEndpoint ends a claim. The start of an incident whose end has been sent is dropped, as it would now mislead.
func (s *Store) ReleaseEndpoint(ctx context.Context, channelID int64, a Attempt) error {
	var b pgx.Batch
	b.Queue(`
		UPDATE alert_channels SET claimed_until = now(), due_at = now() + $4, error = $3,
			failures = CASE WHEN $2 THEN 0 ELSE failures + 1 END, sent_at = CASE WHEN $2 THEN now() ELSE sent_at END
		WHERE id = $1`, channelID, len(a.Sent) > 0, a.Failure, a.Rest)
	b.Queue(`
		DELETE FROM alert_messages m USING alert_messages sent
		WHERE sent.id = ANY ($2) AND m.channel_id = $1 AND m.id < sent.id
			AND m.event -> 'incident' ->> 'id' = sent.event -> 'incident' ->> 'id'`, channelID, a.Sent)
	b.Queue(`DELETE FROM alert_messages WHERE id = ANY ($1) OR id = ANY ($2)`, a.Sent, a.GivenUp)
	if a.InOrder {
		b.Queue(makeDue, channelID)
	}
	for _, m := range a.Setbacks {
		b.Queue(`UPDATE alert_messages SET failures = $2, brevity = $3, due_at = now() + $4 WHERE id = $1`, m.ID, m.Failures, m.Brevity, m.Wait)
	}
	return s.pool.SendBatch(ctx, &b).Close()
}

// RecordTest stores how a test of a channel went. One that works again is due at once.
func (s *Store) RecordTest(ctx context.Context, channelID int64, failure string, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			UPDATE alert_channels SET error = $2, sent_at = CASE WHEN $2 = '' THEN now() ELSE sent_at END,
				due_at = CASE WHEN $2 = '' AND failures > 0 THEN now() ELSE due_at END
			WHERE id = $1`, channelID, failure)
		if err == nil && failure == "" {
			_, err = tx.Exec(ctx, makeDue, channelID)
		}
		return err
	})
}

// DropMessages deletes the messages older than age, and counts them.
func (s *Store) DropMessages(ctx context.Context, age time.Duration) (int64, error) {
	tag, err := s.pool.Exec(ctx, `DELETE FROM alert_messages WHERE created_at < now() - $1::interval`, age)
	return tag.RowsAffected(), err
}
