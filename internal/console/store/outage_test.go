package store

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// afterFailOver returns a store and every connection that it may have, all of them gone silent.
func afterFailOver(t *testing.T) (*Store, []*pgxpool.Conn) {
	t.Parallel()
	link, socket, linked := harness.LinkToPostgreSQL(t, pgtest.URL(t))
	s, err := Open(t.Context(), linked)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	conns := make([]*pgxpool.Conn, s.pool.Config().MaxConns)
	for i := range conns {
		if conns[i], err = s.pool.Acquire(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	link.FailOver(socket)
	return s, conns
}

// wantAnswer allows less time than it takes to wait out the silent connections.
func wantAnswer(t *testing.T, s *Store) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
	defer cancel()
	if err := s.Writable(ctx); err != nil {
		t.Errorf("the new server is there, and the store says: %v", err)
	}
}

func TestOneSilentIdleConnectionCondemnsTheRest(t *testing.T) {
	s, conns := afterFailOver(t)
	for _, conn := range conns {
		conn.Release()
	}
	time.Sleep(idleBeforePing)
	wantAnswer(t, s)
}

func TestConnectionsThatTimedOutMakeRoomInThePool(t *testing.T) {
	s, conns := afterFailOver(t)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	var statements sync.WaitGroup
	for _, conn := range conns {
		statements.Go(func() {
			defer conn.Release()
			if _, err := conn.Exec(ctx, `SELECT 1`); !Unreachable(err) {
				t.Errorf("a silent connection gave %v", err)
			}
		})
	}
	statements.Wait()
	wantAnswer(t, s)
}
