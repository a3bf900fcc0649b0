package store

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// statementPatience bounds a statement whose caller set no deadline. After a
	// fail-over a connection may stay open and silent, and would hold its caller for good.
	statementPatience = 20 * time.Second
	// longPatience is the deadline of the few that may take longer.
	longPatience   = time.Hour
	pingPatience   = 2 * time.Second
	idleBeforePing = time.Second
	// reconnectGap keeps a server that stays read-only from a new set of connections for each refused write.
	reconnectGap = time.Second

	codeReadOnly = "25006"
)

// ErrReadOnly means that the server is a standby, or has been set to refuse writes.
var ErrReadOnly = errors.New("the server is read-only")

// Unreachable reports whether err is a connection to the database failing.
func Unreachable(err error) bool {
	if _, isHTTP := errors.AsType[*url.Error](err); isHTTP {
		return false
	}
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	_, broken := errors.AsType[*net.OpError](err)
	return broken || refused && refusal.SeverityUnlocalized != "ERROR" ||
		errors.Is(err, io.ErrUnexpectedEOF) || pgconn.Timeout(err) || pgconn.SafeToRetry(err)
}

// Unwritable reports whether err is the database answering that it cannot write.
func Unwritable(err error) bool {
	const diskFull, ioErrors = "53100", "58"
	if errors.Is(err, ErrReadOnly) {
		return true
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == diskFull || refusal.Code == codeReadOnly || strings.HasPrefix(refusal.Code, ioErrors) ||
		refusal.File == "md.c") // a quota that a table's file has reached has no code of its own
}

// Writable checks that the database answers, and would take a write.
func (s *Store) Writable(ctx context.Context) error {
	return s.checkWritable(ctx, s.pool)
}

func (s *Store) checkWritable(ctx context.Context, q querier) error {
	readOnly, err := one(ctx, q, itself[bool], `SELECT current_setting('transaction_read_only')::boolean`)
	if readOnly {
		s.leaveReadOnly()
		return ErrReadOnly
	}
	return err
}

// leaveReadOnly drops the pool's connections. After a fail-over they still reach the
// demoted server, and only new ones follow the address to the primary.
func (s *Store) leaveReadOnly() {
	last := s.leftReadOnly.Load()
	if last != nil && time.Since(*last) < reconnectGap {
		return
	}
	s.leftReadOnly.Store(new(time.Now()))
	s.pool.Reset()
}

// pingIfIdle is the pool's ShouldPing. What silenced one connection has silenced the others, so it drops
// them all: the pool would wait for each in turn. It has the pool ping only a broken one, which fails at once.
func (s *Store) pingIfIdle(ctx context.Context, idle pgxpool.ShouldPingParams) (broken bool) {
	if idle.IdleDuration < idleBeforePing {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingPatience)
	defer cancel()
	err := s.checkWritable(ctx, idle.Conn)
	if pgconn.Timeout(err) {
		s.pool.Reset()
	}
	if errors.Is(err, ErrReadOnly) {
		_ = idle.Conn.Close(ctx) // so that the caller gets a new one
	}
	return err != nil
}

// hangUpSoon frees a broken connection's place in the pool, where it would wait 15 s for the server's goodbye.
func hangUpSoon(conn *pgx.Conn) {
	if socket := conn.PgConn().Conn(); conn.IsClosed() {
		time.AfterFunc(pingPatience, func() { _ = socket.Close() })
	}
}

// watcher gives statements their statementPatience, and notices a refused write. A tracer is pgx's one hook around them all.
type watcher struct{ store *Store }

type cancelKey struct{}

func (watcher) start(ctx context.Context) context.Context {
	var cancel context.CancelFunc = func() {}
	if _, set := ctx.Deadline(); !set {
		ctx, cancel = context.WithTimeout(ctx, statementPatience)
	}
	return context.WithValue(ctx, cancelKey{}, cancel)
}

func (w watcher) end(ctx context.Context, err error) {
	if cancel, ok := ctx.Value(cancelKey{}).(context.CancelFunc); ok {
		cancel()
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == codeReadOnly {
		w.store.leaveReadOnly()
	}
}

func (w watcher) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return w.start(ctx)
}

func (w watcher) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return w.start(ctx)
}

func (w watcher) TraceCopyFromStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceCopyFromStartData) context.Context {
	return w.start(ctx)
}

func (w watcher) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, end pgx.TraceQueryEndData) {
	w.end(ctx, end.Err)
}

func (w watcher) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, end pgx.TraceBatchEndData) {
	w.end(ctx, end.Err)
}

func (w watcher) TraceCopyFromEnd(ctx context.Context, _ *pgx.Conn, end pgx.TraceCopyFromEndData) {
	w.end(ctx, end.Err)
}

func (watcher) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
