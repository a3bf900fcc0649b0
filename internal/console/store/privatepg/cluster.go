package privatepg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// cluster is a folder of PostgreSQL's files and the means to run programs on it.
type cluster struct {
	dir       string
	bin       string
	socketDir string
	account   *syscall.Credential // nil unless we are root, whom PostgreSQL refuses
}

func (c *cluster) data() string    { return filepath.Join(c.dir, "data") }
func (c *cluster) logPath() string { return filepath.Join(c.dir, "postgres.log") }

// prepare chooses the programs and the account, and creates the data if there is none.
func (c *cluster) prepare(ctx context.Context) error {
	version, err := os.ReadFile(filepath.Join(c.data(), "PG_VERSION"))
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	if c.account, err = accountFor(c.data()); err != nil {
		return err
	}
	if c.bin, err = c.findPrograms(ctx, strings.TrimSpace(string(version))); err != nil {
		return err
	}
	if fresh {
		return c.create(ctx)
	}
	return nil
}

// create works aside and renames, so that an interrupted first start leaves no half-made data.
func (c *cluster) create(ctx context.Context) error {
	draft := c.data() + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return err
	}
	if c.account != nil {
		if err := os.Chown(draft, int(c.account.Uid), int(c.account.Gid)); err != nil {
			return err
		}
	}
	folder, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer folder.Close()
	initdb := c.commandOn(ctx, folder, "initdb",
		"--username", superuser, "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return os.Rename(draft, c.data())
}

// command runs a program in a process group of its own, out of reach of the terminal's Ctrl-C.
func (c *cluster) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: c.account}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// commandOn runs one of PostgreSQL's programs on a data folder. Another account
// reaches the folder through an open descriptor, as the folders above it (/root,
// say) may be closed to that account and are not ours to open.
func (c *cluster) commandOn(ctx context.Context, data *os.File, program string, args ...string) *exec.Cmd {
	path := data.Name()
	if c.account != nil && runtime.GOOS == "linux" {
		path = "/proc/self/fd/3"
	}
	cmd := c.command(ctx, filepath.Join(c.bin, program), append([]string{"-D", path}, args...)...)
	cmd.ExtraFiles = []*os.File{data}
	return cmd
}

// accountFor returns whom root runs PostgreSQL as: the owner of the data, if there is any.
func accountFor(data string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if info, err := os.Stat(data); err == nil {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
			return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
		}
		return nil, fmt.Errorf("%s belongs to root, whom PostgreSQL refuses: hand it to another account with chown -R", data)
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return nil, fmt.Errorf("PostgreSQL does not run as root, and there is no account postgres or nobody: %w", err)
		}
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
