// Package ledger is the ledger of cluster limits on Redis or Valkey. Each count
// is one short string that one script reads and writes, and every key expires.
// Instances lease permits ahead, so Redis sees about ten calls a second from
// each for a busy key; a key seen once shares a call with those that are due with it.
package ledger

import (
	"context"
	"crypto/rand"
	_ "embed"
	"net/url"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var (
	//go:embed prelude.lua
	preludeLua string
	//go:embed beat.lua
	beatLua string

	beatScript = rueidis.NewLuaScript(preludeLua + beatLua)
)

// Attach makes e hold app's cluster limits on the Redis at rawURL, until stop is
// called. It fails only on a URL that it cannot use: a Redis that is away is tried again.
func Attach(e *engine.Engine, rawURL, app string) (stop func(), err error) {
	_, stop, err = AttachMarked(e, rawURL, app)
	return stop, err
}

// AttachMarked is Attach, and also gives a way to ask which Redis is in use.
func AttachMarked(e *engine.Engine, rawURL, app string) (inUse func() wire.RedisInUse, stop func(), err error) {
	l, err := newLedger(rawURL, app)
	if err != nil {
		return nil, nil, err
	}
	inUse = func() wire.RedisInUse { return l.mark.inUse(time.Now()) }
	detach := e.UseLedger(l)
	return inUse, func() {
		detach()
		l.close()
	}, nil
}

// ledger is an engine.Ledger.
type ledger struct {
	*connection
	prefix   string
	instance string
	clock    *clock
	mark     *mark
}

func newLedger(rawURL, app string) (*ledger, error) {
	options, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	return &ledger{connect(options), "sluice:" + url.QueryEscape(app), rand.Text(), newClock(), newMark(options)}, nil
}

// Beat implements engine.Ledger.
func (l *ledger) Beat(ctx context.Context) (peers int, born int64, err error) {
	// The braces put the clock and the mark on the same node of a Redis Cluster.
	keys, sent := []string{l.prefix, "sluice:{" + l.prefix + "}:clock", "sluice:{" + l.prefix + "}:mark"}, l.clock.own()
	reply, err := l.run(ctx, beatScript, keys, append(l.clock.args(), l.instance))
	if err != nil {
		return 0, 0, err
	}
	l.clock.set(reply[2], reply[3], sent)
	l.mark.note(reply[4], time.Now())
	return int(reply[0]), reply[1], nil
}

const (
	microsecond = 1000
	maxGap      = 1e17 // three years, which keeps every span within the range of an instant
)

func whole(n int64) string { return strconv.FormatInt(n, 10) }
