//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/store/privatepg"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestPostgreSQLFails(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	r := newRig(t, db.server.URL())
	refuses := func() { r.refuses("PostgreSQL does not answer") }
	// A call waits for a frozen server longer than this test does.
	unready := func() {
		r.console.WaitUntil("it is not ready", func() bool { return harness.Answers(r.console.URL+"/readyz", http.StatusServiceUnavailable) })
		r.cutOff(r.both, r.viaConsole)
	}
	r.suffer(killed(db, refuses), frozen(db, unready), restarted(db, refuses))
}

func TestTheDiskOfPostgreSQLIsFull(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	r := newRig(t, db.server.URL())
	var free func()
	readOnly := func(value string) func() {
		return func() {
			execute(t, db.server.URL(), "ALTER SYSTEM SET default_transaction_read_only = "+value, "SELECT pg_reload_conf()")
		}
	}
	r.suffer(
		fault{name: "no write succeeds", begin: func() { free = db.fillDisk() }, meanwhile: func() { r.refuses("PostgreSQL") }, end: func() { free() }},
		// Hosted servers do this before their disk is quite full.
		fault{name: "read-only", begin: readOnly("on"), meanwhile: func() { r.refuses("PostgreSQL cannot store") }, end: readOnly("off")},
	)
}

func TestConnectionsToPostgreSQLGoSilent(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	link, socket, linked := harness.LinkToPostgreSQL(t, database)
	r := newRig(t, linked)
	// These changes must reach the first console's gateways through the database.
	r.editors = nil
	r.addEditor(harness.StartConsoleOn(t, database))
	r.suffer(fault{
		name: "fail-over",
		begin: func() {
			// With answers held up, each of the console's loops has a query under way.
			link.Delay.Store(int64(time.Second))
			r.requestsFlow(r.gateways...)
			r.requestsFlow(r.gateways...)
			link.FailOver(socket)
			link.Delay.Store(0)
		},
		meanwhile: func() { r.requestsFlow(r.gateways...) },
		end:       func() {},
	})
}

// refuses waits until an editor is told why a change cannot be made, while requests flow.
func (r *rig) refuses(why string) {
	r.Helper()
	r.ledger.Lock()
	r.ledger.refusal = ""
	r.ledger.Unlock()
	r.until(func() error {
		r.ledger.Lock()
		defer r.ledger.Unlock()
		if !strings.Contains(r.ledger.refusal, why) {
			return fmt.Errorf("editors should be told %q, not %q", why, r.ledger.refusal)
		}
		return nil
	})
	r.requestsFlow(r.gateways...)
}

func execute(t *testing.T, url string, statements ...string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for _, sql := range statements {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
	}
}

// postgres is a server of one test's own, which syncs to disk.
type postgres struct {
	t      *testing.T
	dir    string
	server *privatepg.Server
	halted []int
}

func startPostgres(t *testing.T) *postgres {
	dir, err := os.MkdirTemp("", "sluice-faults-") // a test's own folder is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	p := &postgres{t: t, dir: dir}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	p.Restart()
	t.Cleanup(func() { p.Thaw(); p.Stop() })
	return p
}

func (p *postgres) Restart() {
	server, err := privatepg.Start(p.t.Context(), p.dir)
	if err != nil {
		p.t.Fatal(err)
	}
	p.server = server
}

func (p *postgres) Stop() int {
	if err := p.server.Stop(); err != nil {
		p.t.Error(err)
	}
	return 0
}

// Kill stops the server's supervisor first, which would otherwise restart it at once.
func (p *postgres) Kill() {
	p.Freeze()
	var stopping sync.WaitGroup
	stopping.Go(func() { p.Stop() })
	harness.WaitUntil(p.t, "the supervisor has let go", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.halted[0]))
		_, pending, _ := strings.Cut(string(status), "ShdPnd:\t")
		signals, _ := strconv.ParseUint(pending[:min(16, len(pending))], 16, 64)
		return signals&(1<<(syscall.SIGINT-1)) != 0
	})
	p.signalHalted(syscall.SIGKILL)
	stopping.Wait()
}

// Freeze halts the postmaster first, so that it starts no process that would be missed.
func (p *postgres) Freeze() {
	_ = syscall.Kill(p.processes()[0], syscall.SIGSTOP)
	p.halted = p.processes()
	for _, pid := range p.halted {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have just ended
	}
}

func (p *postgres) Thaw() { p.signalHalted(syscall.SIGCONT) }

func (p *postgres) signalHalted(signal syscall.Signal) {
	for _, pid := range p.halted {
		_ = syscall.Kill(pid, signal) // as above
	}
	p.halted = nil
}

// processes gives the postmaster and then its children, or nothing if it is not running.
func (p *postgres) processes() []int {
	text, _ := os.ReadFile(filepath.Join(p.dir, "data", "postmaster.pid"))
	line, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(line)
	if err != nil {
		return nil
	}
	all := []int{pid}
	children, _ := (&process.Process{Pid: int32(pid)}).Children()
	for _, child := range children {
		all = append(all, int(child.Pid))
	}
	return all
}

// fillDisk fails the server's writes, and those of any that is started in its place.
func (p *postgres) fillDisk() (free func()) {
	var owner *syscall.Credential
	if info, err := os.Stat(filepath.Join(p.dir, "data")); err == nil && os.Geteuid() == 0 {
		stat := info.Sys().(*syscall.Stat_t)
		owner = &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}
	}
	ctx, cancel := context.WithCancel(p.t.Context())
	var filling sync.WaitGroup
	filling.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			_ = limitFiles(noRoom, owner, p.processes()...) // they end as we go; the test fails if none is hit
		}
	})
	return func() {
		cancel()
		filling.Wait()
		p.Stop() // a process may have inherited the limit after we listed them
		p.Restart()
	}
}

// Limits on the size of files. With none allowed, each write fails as on a full disk.
const noRoom, room = "0", "unlimited"

// limitFiles acts as the processes' owner, if given: root in a container may not do so for others.
func limitFiles(size string, owner *syscall.Credential, pids ...int) (err error) {
	for _, pid := range pids {
		cmd := exec.Command("prlimit", "--pid", strconv.Itoa(pid), "--fsize="+size+":")
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
		if out, failure := cmd.CombinedOutput(); failure != nil {
			err = errors.Join(err, fmt.Errorf("prlimit: %w: %s", failure, out))
		}
	}
	return err
}
