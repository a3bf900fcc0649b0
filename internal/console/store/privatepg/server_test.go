package privatepg

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// TestMain lets the test binary stand in for a `sluice up` that can be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv("PRIVATEPG_OWNER")
	if dir == "" {
		os.Exit(m.Run())
	}
	if _, err := Start(context.Background(), dir); err != nil {
		panic(err)
	}
	fmt.Println()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := Start(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

func query(t *testing.T, s *Server, sql string) (value string, err error) {
	conn, err := pgx.Connect(t.Context(), s.URL())
	if err != nil {
		return "", err
	}
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func expect(t *testing.T, s *Server, sql, want string) {
	t.Helper()
	if got, err := query(t, s, sql); err != nil || got != want {
		t.Fatalf("%s: got %q, %v; want %q", sql, got, err, want)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollEvery) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func pidFile(dir string) string { return filepath.Join(dir, "data", "postmaster.pid") }

func TestIsPrivateAndKeepsDataInAnAwkwardFolder(t *testing.T) {
	t.Parallel()
	closed := t.TempDir()
	must(t, os.Chmod(closed, 0o700))
	dir := filepath.Join(closed, "it's 大促, "+strings.Repeat("long", 30))
	s := start(t, dir)
	expect(t, s, "SHOW listen_addresses", "")
	expect(t, s, "CREATE TABLE kept AS SELECT '大促' AS word; SELECT length(word) FROM kept", "2")
	for _, folder := range []string{closed, dir, s.socketDir} {
		info, err := os.Stat(folder)
		if must(t, err); info.Mode().Perm() != 0o700 {
			t.Errorf("%s has mode %v", folder, info.Mode())
		}
	}
	group, err := syscall.Getpgid(int(runningPostmaster(t.Context(), pidFile(dir)).Pid))
	if must(t, err); group == syscall.Getpgrp() {
		t.Error("the server would get our terminal's Ctrl-C")
	}
	if _, err := Start(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "another `sluice up`") {
		t.Fatalf("a second start: got %v", err)
	}

	inherited, err := syscall.Dup(int(s.owner.Fd())) // as a child has it, between its fork and its exec
	must(t, err)
	defer syscall.Close(inherited)
	must(t, s.Stop())
	for _, leftover := range []string{pidFile(dir), s.linkDir} {
		if _, err := os.Lstat(leftover); err == nil {
			t.Errorf("%s is left after Stop", leftover)
		}
	}
	expect(t, start(t, dir), "SELECT word FROM kept", "大促")
}

func TestRecovers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "data.new", "base"), 0o700)) // a first start that was cut short
	s := start(t, dir)
	expect(t, s, "CREATE TABLE kept AS SELECT 'yes' AS word; TABLE kept", "yes")

	t.Run("from the server's death", func(t *testing.T) {
		old := runningPostmaster(t.Context(), pidFile(dir))
		must(t, old.Kill())
		eventually(t, "it answers again", func() bool {
			word, _ := query(t, s, "TABLE kept")
			now := runningPostmaster(t.Context(), pidFile(dir))
			return word == "yes" && now != nil && now.Pid != old.Pid
		})
		must(t, s.Stop())
	})
	t.Run("from its owner's death", func(t *testing.T) {
		owner := exec.Command(os.Args[0])
		owner.Env, owner.Stderr = append(os.Environ(), "PRIVATEPG_OWNER="+dir), os.Stderr
		_, err := owner.StdinPipe()
		must(t, err)
		ready, err := owner.StdoutPipe()
		must(t, err)
		must(t, owner.Start())
		_, err = ready.Read(make([]byte, 1))
		must(t, err)
		must(t, owner.Process.Kill())
		_ = owner.Wait()
		eventually(t, "the server follows it", func() bool { return runningPostmaster(t.Context(), pidFile(dir)) == nil })
		expect(t, start(t, dir), "TABLE kept", "yes")
	})
	t.Run("from a server left running", func(t *testing.T) {
		orphan, err := s.launch(t.Context(), s.URL())
		must(t, err)
		expect(t, start(t, dir), "TABLE kept", "yes")
		<-orphan.exited
	})
	t.Run("from a process ID that now names another program", func(t *testing.T) {
		other := s.command(t.Context(), "/bin/sleep", "600")
		must(t, other.Start())
		must(t, os.WriteFile(pidFile(dir), []byte(strconv.Itoa(other.Process.Pid)+"\n"), 0o644))
		expect(t, start(t, dir), "TABLE kept", "yes")
		must(t, other.Process.Kill())
		if err := other.Wait(); err == nil || err.Error() != "signal: killed" {
			t.Errorf("the other program was disturbed: %v", err)
		}
	})
	t.Run("but names a version that is not installed", func(t *testing.T) {
		must(t, os.WriteFile(filepath.Join(dir, "data", "PG_VERSION"), []byte("99\n"), 0o600))
		if _, err := Start(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "made by PostgreSQL 99") {
			t.Errorf("got %v", err)
		}
	})
}
