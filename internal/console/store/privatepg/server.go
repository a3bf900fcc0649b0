// Package privatepg runs a PostgreSQL server that belongs to one process. It
// listens only on a Unix socket in a 0700 folder, is restarted if it dies, and
// stops with its owner, even one that is killed. PostgreSQL's programs must be
// installed.
package privatepg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	superuser  = "sluice"
	port       = "5432" // only names the socket
	socketName = ".s.PGSQL." + port
	// maxSocketPath is macOS's limit; Linux allows four bytes more.
	maxSocketPath = 103
)

// Server is a running private PostgreSQL.
type Server struct {
	cluster
	owner   *os.File // locked while this Server lives
	linkDir string   // holds a short link to the socket's folder, if one is needed
	stop    context.CancelFunc
	stopped chan struct{}
	stopErr error
}

// Start runs the server whose files are in dir, creating them if need be, and
// returns once it takes queries. ctx bounds the start alone.
func Start(ctx context.Context, dir string) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the database's folder: %w", err)
	}
	owner, err := tryLock(filepath.Join(dir, "owner.lock"))
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("another `sluice up` is using %s: stop it, or give this one its own --data folder", dir)
	}
	if err != nil {
		return nil, err
	}
	s := &Server{cluster: cluster{dir: dir}, owner: owner, stopped: make(chan struct{})}
	first, err := s.boot(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the private PostgreSQL: %w", err), s.release())
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(s.stopped)
		s.stopErr = errors.Join(s.supervise(ctx, first), s.release())
	}()
	return s, nil
}

// URL names a UTF-8 database on the server, for pgx, psql or pg_dump.
func (s *Server) URL() string {
	host := strings.ReplaceAll(url.QueryEscape(s.socketDir), "+", "%20") // libpq reads "+" literally
	return "postgres://" + superuser + "@/postgres?host=" + host + "&port=" + port
}

// Program is the path of one of the programs that came with the server, such as pg_dump.
func (s *Server) Program(name string) (string, error) {
	postgres, err := filepath.EvalSymlinks(filepath.Join(s.bin, "postgres")) // only some may be linked into PATH
	return filepath.Join(filepath.Dir(postgres), name), err
}

// Stop shuts the server down cleanly and waits for it. It may be called again.
func (s *Server) Stop() error {
	s.stop()
	<-s.stopped
	return s.stopErr
}

func (s *Server) boot(ctx context.Context) (*postmaster, error) {
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	s.socketDir = s.data()
	// Clients split a host at commas.
	if len(filepath.Join(s.socketDir, socketName)) > maxSocketPath || strings.Contains(s.socketDir, ",") {
		var err error
		// Not $TMPDIR, which can itself be too long.
		if s.linkDir, err = os.MkdirTemp("/tmp", "sluice-socket-"); err != nil {
			return nil, err
		}
		s.socketDir = filepath.Join(s.linkDir, "data")
		if err := os.Symlink(s.data(), s.socketDir); err != nil {
			return nil, err
		}
	}
	return s.launch(ctx, s.URL())
}

// supervise keeps a postmaster running until ctx ends.
func (s *Server) supervise(ctx context.Context, running *postmaster) error {
	for {
		select {
		case <-ctx.Done():
			return running.shutDown()
		case <-running.exited:
		}
		slog.Error("the private PostgreSQL stopped; restarting it", "log", s.logPath())
		for {
			var err error
			if running, err = s.launch(ctx, s.URL()); err == nil {
				break
			}
			if sleep(ctx, time.Second) != nil {
				return nil //nolint:nilerr // asked to stop, and nothing runs
			}
			slog.Error("cannot restart the private PostgreSQL", "err", err)
		}
	}
}

func (s *Server) release() error {
	// Closing alone would leave the lock with any child that has been forked and has yet to exec.
	unlockErr := syscall.Flock(int(s.owner.Fd()), syscall.LOCK_UN)
	return errors.Join(os.RemoveAll(s.linkDir), unlockErr, s.owner.Close())
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
