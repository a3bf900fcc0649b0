// Package pgtest gives each test an empty database on a real PostgreSQL. One
// server, which does not sync to disk, serves a whole test binary and goes away
// with it.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/console/store/privatepg"
)

// sweep waits for this process to end and the server to follow, then removes its folder.
const sweep = `read _; for _ in $(seq 300); do [ -e "$0/data/postmaster.pid" ] || break; sleep 0.1; done; rm -rf "$0"`

var (
	server    = sync.OnceValues(start)
	databases atomic.Int64
	sweeper   *exec.Cmd // kept, or the collector would close its pipe early
)

// T is the part of testing.TB that URL needs; benchmarks run outside tests.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// URL returns the address of a new database, which is dropped when the test ends.
func URL(t T) string {
	t.Helper()
	s := running(t)
	name := fmt.Sprintf("test_%d", databases.Add(1))
	if err := execute(s, "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if err := execute(s, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Fatalf("%v", err)
		}
	})
	return strings.Replace(s.URL(), "/postgres?", "/"+name+"?", 1)
}

// Program is the path of pg_dump or another program of the server's own version.
func Program(t T, name string) string {
	t.Helper()
	path, err := running(t).Program(name)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

func running(t T) *privatepg.Server {
	t.Helper()
	s, err := server()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return s
}

func start() (*privatepg.Server, error) {
	dir, err := os.MkdirTemp("", "sluice-pgtest-")
	if err != nil {
		return nil, err
	}
	sweeper = exec.Command("/bin/sh", "-c", sweep, dir)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := sweeper.StdinPipe(); err != nil {
		return nil, err
	}
	if err := sweeper.Start(); err != nil {
		return nil, err
	}
	s, err := privatepg.Start(context.Background(), dir)
	if err != nil {
		return nil, err
	}
	// Tests run many consoles at once, and more connections take a restart.
	err = execute(s, "ALTER SYSTEM SET fsync = off", "ALTER SYSTEM SET full_page_writes = off", "ALTER SYSTEM SET max_connections = 600")
	if err := errors.Join(err, s.Stop()); err != nil {
		return nil, err
	}
	return privatepg.Start(context.Background(), dir)
}

func execute(s *privatepg.Server, statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, sql := range statements {
		if _, err := conn.Exec(ctx, sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}
