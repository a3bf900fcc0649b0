package privatepg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/shirou/gopsutil/v4/process"
)

const (
	pollEvery = 20 * time.Millisecond
	patience  = time.Minute // for a server to stop

	stillStarting = "57P03" // an SQLSTATE
)

var errLocked = errors.New("locked")

// postmaster is one run of the server's main process.
type postmaster struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch starts the server in place of any that was left behind, and waits until url answers.
func (c *cluster) launch(ctx context.Context, url string) (*postmaster, error) {
	alive, err := c.takeOver(ctx)
	if err != nil {
		return nil, err
	}
	defer alive.Close()
	data, err := os.Open(c.data())
	if err != nil {
		return nil, err
	}
	defer data.Close()
	_ = os.Rename(c.logPath(), c.logPath()+".old") // there is none at first
	log, err := os.OpenFile(c.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := c.commandOn(context.WithoutCancel(ctx), data, "postgres", "-p", port,
		"-c", "listen_addresses=", "-c", "unix_socket_directories=.", "-c", "log_checkpoints=off")
	cmd.ExtraFiles = append(cmd.ExtraFiles, alive)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &postmaster{cmd: cmd, exited: make(chan struct{})}
	dismiss, err := c.stopWithUs(cmd.Process.Pid)
	go func() {
		_ = cmd.Wait() // the log says why
		dismiss()
		close(p.exited)
	}()
	if err == nil {
		err = c.awaitReady(ctx, p, url)
	}
	if err != nil {
		return nil, errors.Join(err, p.shutDown())
	}
	return p, nil
}

func (c *cluster) awaitReady(ctx context.Context, p *postmaster, url string) error {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return err
	}
	for {
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err == nil {
			return conn.Close(ctx)
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code != stillStarting {
			return err
		}
		select {
		case <-p.exited:
			log, _ := os.ReadFile(c.logPath())
			return fmt.Errorf("postgres ended with %s:\n%s", p.cmd.ProcessState, log)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pollEvery):
		}
	}
}

// shutDown asks for PostgreSQL's "fast" shutdown: roll back, checkpoint, exit.
func (p *postmaster) shutDown() error {
	_ = p.cmd.Process.Signal(os.Interrupt) // it may have exited
	select {
	case <-p.exited:
		return nil
	case <-time.After(patience):
		return errors.Join(fmt.Errorf("PostgreSQL did not stop within %s; it will recover at its next start", patience),
			p.cmd.Process.Signal(syscall.SIGQUIT))
	}
}

// stopWithUs leaves a shell reading a pipe that only this process can write, so
// that pid is stopped however this process ends.
func (c *cluster) stopWithUs(pid int) (dismiss func(), err error) {
	shell := c.command(context.Background(), "/bin/sh", "-c", `read _ || kill -INT "$0"`, strconv.Itoa(pid))
	pipe, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return func() {}, err
	}
	return func() {
		_, _ = io.WriteString(pipe, "\n")
		_ = shell.Wait()
	}, nil
}

// takeOver stops a server that an earlier run left behind, and returns a lock
// for the next one to inherit. Every process of a server holds it, which tells
// a live server from a stale process ID.
func (c *cluster) takeOver(ctx context.Context) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pidFile := filepath.Join(c.data(), "postmaster.pid")
	for {
		old := runningPostmaster(ctx, pidFile)
		alive, err := tryLock(filepath.Join(c.dir, "server.lock"))
		if !errors.Is(err, errLocked) {
			if err == nil && old == nil {
				// PostgreSQL would refuse to start if another program had been given the old ID.
				_ = os.Remove(pidFile)
				_ = os.Remove(filepath.Join(c.data(), socketName+".lock"))
			}
			return alive, err
		}
		if old != nil {
			_ = old.SendSignalWithContext(ctx, syscall.SIGINT) // it may have just exited
		}
		if err := sleep(ctx, pollEvery); err != nil {
			return nil, fmt.Errorf("wait for the server of an earlier run to stop (see %s): %w", pidFile, err)
		}
	}
}

// runningPostmaster returns the process that pidFile names, if that is a live PostgreSQL.
func runningPostmaster(ctx context.Context, pidFile string) *process.Process {
	text, _ := os.ReadFile(pidFile)
	line, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.ParseInt(line, 10, 32)
	if err != nil {
		return nil
	}
	p := &process.Process{Pid: int32(pid)}
	name, _ := p.NameWithContext(ctx)
	status, _ := p.StatusWithContext(ctx)
	if name != "postgres" && name != "postmaster" || slices.Contains(status, process.Zombie) {
		return nil
	}
	return p
}

// tryLock returns a file that stays locked until every copy of it is closed.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}
