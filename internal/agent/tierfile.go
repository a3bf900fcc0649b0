package agent

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// tiersFile has the console's sealed pages, one to a line: a whole table, and then each change.
const tiersFile = "tiers.jsonl"

const (
	// leastTierChanges, in bytes, may follow even a small table before the file is begun again.
	leastTierChanges = 1 << 20
	// tierSaveRetry keeps an instance whose disk is full from fetching the whole table all the time.
	tierSaveRetry = time.Minute
)

// tierFile is the saved copy of the tier table. An instance does not keep the keys' text, so only the console can make it shorter.
type tierFile struct {
	in             *folder // nil without one
	inStep         bool    // it has all that is in force, so that a change can follow
	whole, changes int64   // in bytes
	failedAt       time.Time
}

var (
	errNoFolder  = errors.New("there is no data folder")
	errNotInStep = errors.New("its file could not be written, and is tried again each minute")
)

// needsWhole reports whether it is time to begin the file again.
func (f *tierFile) needsWhole() bool {
	if f.in == nil || time.Since(f.failedAt) < tierSaveRetry {
		return false
	}
	return !f.inStep || f.changes > max(f.whole, leastTierChanges)
}

// tolerantWriter keeps its first error to itself, so that a full disk does not keep the table from coming into force.
type tolerantWriter struct {
	to      io.Writer
	written int64
	err     error
}

func (w *tolerantWriter) Write(p []byte) (int, error) {
	if w.err == nil {
		_, w.err = w.to.Write(p)
		w.written += int64(len(p))
	}
	return len(p), nil
}

// record runs fill exactly once, and saves what it writes: as a new file, or at the end of the old.
func (f *tierFile) record(whole bool, fill func(io.Writer) error) error {
	var out tolerantWriter
	var brokenOff error
	write := func(to io.Writer) error {
		out.to = to
		brokenOff = fill(&out)
		return errors.Join(brokenOff, out.err)
	}
	var err error
	switch {
	case f.in == nil:
		err = errNoFolder
	case whole:
		err = f.in.writeWith(tiersFile, write)
	case f.inStep:
		err = f.appendWith(write)
	default:
		err = errNotInStep
	}
	if out.to == nil {
		_ = write(io.Discard) // the caller has fill's error
	}
	f.inStep = err == nil
	f.changes += out.written
	if whole {
		f.whole, f.changes = out.written, 0
	}
	if err != nil && brokenOff == nil && !errors.Is(err, errNotInStep) {
		f.failedAt = time.Now()
	}
	return err
}

func (f *tierFile) appendWith(write func(io.Writer) error) error {
	file, err := os.OpenFile(filepath.Join(f.in.path, tiersFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	err = write(file)
	return errors.Join(err, file.Sync(), file.Close())
}

// tierRewrite begins the file again, on a connection of its own, so that changes do not wait for a whole table.
type tierRewrite struct {
	cancel context.CancelFunc
	done   chan struct{}
	// These are the rewrite's own until it is done.
	file tierFile
	seq  int64
	err  error
}

// tendFile starts a rewrite that is due, or takes over the file of one that is done.
func (c *tierCopy) tendFile(ctx context.Context) {
	r := c.rewrite
	switch {
	case r == nil && c.file.needsWhole():
		rewriting, cancel := context.WithCancel(ctx)
		started := &tierRewrite{cancel: cancel, done: make(chan struct{}), file: c.file}
		c.rewrite, c.file.inStep = started, false
		go func() {
			defer close(started.done)
			started.err = c.rewriteTiers(rewriting, started)
		}()
	case r == nil || !closed(r.done):
	case r.err != nil:
		c.stopRewrite()
		c.file.failedAt = time.Now()
		c.noteSaving(r.err)
	case r.seq <= c.seq:
		// The next answer brings the file up to date, and does no harm to a table that has its changes already.
		c.stopRewrite()
		c.file, c.seq = r.file, r.seq
		c.noteSaving(nil)
	}
}

func (c *tierCopy) stopRewrite() {
	if c.rewrite != nil {
		c.rewrite.cancel()
		<-c.rewrite.done
		c.rewrite = nil
	}
}

func (a *Agent) rewriteTiers(ctx context.Context, r *tierRewrite) error {
	conn, err := a.dialTiers(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	answer, err := a.askForTiers(ctx, conn, wire.NoTierTable)
	if err != nil {
		return err
	}
	r.seq = answer.first.Seq
	return r.file.record(true, func(w io.Writer) error { return answer.copyTo(w, func(map[string][]string) error { return nil }) })
}

// newest returns the folder of the app whose table was written last, as for Agent.restore, or nil.
func (f *tierFile) newest() (newest *folder) {
	var at time.Time
	for _, other := range existingFolders(f.in.stem) {
		info, err := os.Stat(filepath.Join(other.path, tiersFile))
		if err == nil && info.ModTime().After(at) {
			newest, at = other, info.ModTime()
		}
	}
	return newest
}

// restore takes up a saved table, as far as it is sound. A crash may have cut its last change short.
func (c *tierCopy) restore() {
	if c.file.in == nil || c.cfg.RuleFile != "" {
		return
	}
	from := c.file.newest()
	if from == nil {
		return
	}
	path := filepath.Join(from.path, tiersFile)
	err := c.replay(path)
	if err != nil {
		c.log.Warn("cannot read all of the saved tier table", "file", path, "error", err)
	}
	c.file.inStep = err == nil && from.path == c.file.in.path
	if c.table != nil {
		c.report()
	}
}

func (c *tierCopy) replay(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, wire.MaxMessage)
	next := func() (signedPage, error) {
		if !lines.Scan() {
			return signedPage{}, errors.Join(lines.Err(), io.ErrUnexpectedEOF)
		}
		return c.openSaved(lines.Bytes())
	}
	for lines.Scan() {
		first, err := c.openSaved(lines.Bytes())
		if err != nil {
			return err
		}
		size := tolerantWriter{to: io.Discard}
		if err := c.take(tierAnswer{first, next}, &size); err != nil {
			return err
		}
		if first.After == wire.NoTierTable {
			c.file.whole = size.written
		} else {
			c.file.changes += size.written
		}
	}
	return lines.Err()
}

// openSaved also takes a key that has been replaced since: without a console, the table cannot be had again.
func (c *tierCopy) openSaved(sealed []byte) (page signedPage, err error) {
	for _, key := range c.state().ownKeys() {
		page = signedPage{sealed: sealed, key: key}
		page.TierPage, err = wire.OpenTiers(sealed, c.cfg.App, key)
		if !errors.Is(err, wire.ErrUntrusted) {
			break
		}
	}
	return page, err
}
