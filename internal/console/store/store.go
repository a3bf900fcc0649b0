// Package store is Sluice's SQL. Each method is one transaction, and one that
// changes something on a person's behalf writes its audit entry in it.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/sluice-gateway/sluice/migrations"
)

// Errors that callers tell apart.
var (
	ErrNotFound = pgx.ErrNoRows
	ErrExists   = errors.New("the name is taken")
	ErrStale    = errors.New("the app changed meanwhile")
)

// Classes of advisory lock.
const (
	lockDelivery = iota + 0x51ce00
	lockCompaction
	lockTeam
	lockTiers
)

// Store is a pool of connections to a migrated database.
type Store struct {
	pool         *pgxpool.Pool
	leftReadOnly atomic.Pointer[time.Time] // when the pool last dropped a server that takes no writes
}

// Open connects to url and migrates the database. Several consoles may do so at once.
func Open(ctx context.Context, url string) (*Store, error) {
	s := new(Store)
	config, err := s.poolConfig(url)
	if err != nil {
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	if s.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	err = s.checkSessions(ctx)
	if err == nil {
		err = migrate(ctx, s.pool)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("prepare the database: %w", err)
	}
	return s, nil
}

func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), migrations.FS, goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	defer func() { _ = provider.Close() }()
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		return fmt.Errorf("its schema is version %d, and this Sluice knows versions up to %d: run a newer Sluice", current, known)
	}
	return err
}

// Close waits for running queries and disconnects.
func (s *Store) Close() { s.pool.Close() }

// SigningSeed returns the seed of the signing key; the first caller's fresh one stays.
func (s *Store) SigningSeed(ctx context.Context, fresh []byte) (seed []byte, err error) {
	err = s.pool.QueryRow(ctx, `
		INSERT INTO signing_key (seed) VALUES ($1)
		ON CONFLICT (single) DO UPDATE SET seed = signing_key.seed RETURNING seed`, fresh).Scan(&seed)
	return seed, err
}

// Prune deletes what has expired.
func (s *Store) Prune(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		DELETE FROM sessions WHERE expires_at < now();
		DELETE FROM links WHERE expires_at < now();
		DELETE FROM login_attempts WHERE since < now() - interval '1 day';
		DELETE FROM boots WHERE greatest(seen_at, refused_at) < now() - interval '1 day'`)
	return err
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// collect runs a query and scans each row into the fields that into points to.
func collect[T any](ctx context.Context, q querier, into func(*T) []any, sql string, args ...any) ([]T, error) {
	rows, _ := q.Query(ctx, sql, args...) // the error comes again from rows
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (v T, err error) {
		err = row.Scan(into(&v)...)
		return v, err
	})
}

// each is collect for rows that may be too many to hold. visit must not use q.
func each[T any](ctx context.Context, q querier, into func(*T) []any, visit func(T) error, sql string, args ...any) error {
	var v T
	rows, _ := q.Query(ctx, sql, args...)
	_, err := pgx.ForEachRow(rows, into(&v), func() error { return visit(v) })
	return err
}

// one is collect for a single row, or ErrNotFound.
func one[T any](ctx context.Context, q querier, into func(*T) []any, sql string, args ...any) (v T, err error) {
	all, err := collect(ctx, q, into, sql, args...)
	if err != nil {
		return v, err
	}
	if len(all) == 0 {
		return v, ErrNotFound
	}
	return all[0], nil
}

func itself[T any](v *T) []any { return []any{v} }

func (s *Store) transact(ctx context.Context, fn func(pgx.Tx) error) error {
	err := pgx.BeginFunc(ctx, s.pool, fn)
	const uniqueViolation = "23505"
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == uniqueViolation {
		return fmt.Errorf("%w: %w", ErrExists, err)
	}
	return err
}

// exclusively runs fn in a transaction, or reports false if another holds that lock.
func (s *Store) exclusively(ctx context.Context, class int, id int64, fn func(pgx.Tx) error) (held bool, err error) {
	err = s.transact(ctx, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1, $2)`, class, id).Scan(&held); err != nil || !held {
			return err
		}
		return fn(tx)
	})
	return held, err
}

// affecting turns a statement that changed no row into missing.
func affecting(missing error) func(pgconn.CommandTag, error) error {
	return func(tag pgconn.CommandTag, err error) error {
		if err == nil && tag.RowsAffected() == 0 {
			return missing
		}
		return err
	}
}
