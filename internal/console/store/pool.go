package store

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// How many connections a console opens, with the one that listens for releases.
const (
	usualConnections = 17
	// One listens, a delivery holds one, and the third runs statements.
	fewestConnections = 3
)

const connectPatience = 5 * time.Second

// A frozen console must lose its locks before a call that waits for them gives up, but a
// delivery may idle for 15 s. Filters are optional and partitions many, so a plan made
// once for all arguments would be a slow one. Once the signing key is replaced, only a session that takes handovers may store a release.
const sessionSettings = `SET idle_in_transaction_session_timeout = '20s'; SET plan_cache_mode = force_custom_plan; SET jit = off;
	SET sluice.takes_handovers = on`

var errSharedSessions = errors.New("a pooler in transaction or statement mode is in the way, and Sluice needs sessions of its own " +
	"for LISTEN, locks and prepared statements: connect to PostgreSQL itself, or set pool_mode = session for this database")

func (s *Store) poolConfig(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	// The pool's parser does not say whether its size was given.
	given, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	connections := config.MaxConns
	if given.RuntimeParams["pool_max_conns"] == "" {
		connections = usualConnections
	}
	if connections < fewestConnections {
		slog.Warn("pool_max_conns is less than a console needs", "given", connections, "using", fewestConnections)
		connections = fewestConnections
	}
	config.MaxConns = connections - 1 // the listener is outside the pool

	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectPatience
	}
	if conn.ValidateConnect == nil && namesSeveralServers(given) {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	conn.Tracer = watcher{s}
	config.ShouldPing = s.pingIfIdle
	config.BeforeClose = hangUpSoon
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	return config, nil
}

func namesSeveralServers(config *pgconn.Config) bool {
	return slices.ContainsFunc(config.Fallbacks, func(other *pgconn.FallbackConfig) bool {
		return other.Host != config.Host || other.Port != config.Port
	})
}

// checkSessions finds a pooler that lends out server processes between transactions. One that lends the
// last used gives two connections the same process, and one that takes turns gives one connection two.
func (s *Store) checkSessions(ctx context.Context) error {
	const connections, questions = 2, 4
	ctx, cancel := context.WithTimeout(ctx, statementPatience)
	defer cancel()
	var taken []uint32
	for range connections {
		conn, err := s.pool.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()
		var own uint32
		for range questions {
			// Not prepared, as that is among what such a pooler breaks.
			process, err := one(ctx, conn, itself[uint32], `SELECT pg_backend_pid()`, pgx.QueryExecModeExec)
			if err != nil {
				return err
			}
			if own != 0 && process != own || slices.Contains(taken, process) {
				return errSharedSessions
			}
			own = process
		}
		taken = append(taken, own)
	}
	return nil
}
