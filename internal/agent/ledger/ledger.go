// Package ledger is the ledger of cluster limits on Redis or Valkey. Each count
// is one short string that one script reads and writes, and every key expires.
// Instances lease permits ahead, so Redis sees about ten calls a second from
// each for a busy key; a key seen once costs a call of its own.
package ledger

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var (
	//go:embed prelude.lua
	preludeLua string
	//go:embed lease.lua
	leaseLua string
	//go:embed window.lua
	windowLua string
	//go:embed bucket.lua
	bucketLua string
	//go:embed beat.lua
	beatLua string

	windowScript = rueidis.NewLuaScript(fmt.Sprintf("%s%slocal slices = %d\n%s", preludeLua, leaseLua, limit.LedgerSlices, windowLua))
	bucketScript = rueidis.NewLuaScript(preludeLua + leaseLua + bucketLua)
	beatScript   = rueidis.NewLuaScript(preludeLua + beatLua)
)

// scripts has each algorithm's script, which of the script's two it is, and its mark in a key.
var scripts = map[limit.Algorithm]struct {
	*rueidis.Lua
	variant, mark string
}{
	limit.SlidingWindow: {windowScript, "0", ":s:"},
	limit.FixedWindow:   {windowScript, "1", ":f:"},
	limit.TokenBucket:   {bucketScript, "0", ":t:"},
	limit.LeakyBucket:   {bucketScript, "1", ":l:"},
}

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

// Lease implements engine.Ledger.
func (l *ledger) Lease(ctx context.Context, rule, key string, ask *limit.Ask) (*limit.Grant, error) {
	script, atLeast := scripts[ask.Algorithm], "0"
	if ask.AtLeast {
		atLeast = "1"
	}
	args := append(l.clock.args(),
		script.variant, number(ask.Capacity), number(min(ask.Gap, maxGap)/microsecond), whole(ask.Span/microsecond),
		number(ask.Need), number(ask.Least), number(ask.Spare), number(ask.Ample),
		whole(ask.Period/microsecond), whole(ask.Lead/microsecond), whole(ask.Debt/microsecond), whole(ask.Memory/microsecond),
		whole(ask.Born/microsecond), strconv.FormatUint(uint64(ask.Reporter), 36), atLeast,
	)
	args = append(args, strconv.FormatBool(ask.Amended), strconv.FormatBool(ask.Raise))
	args = append(args, whole((ask.At-ask.RestartedAt)/microsecond))
	args = append(args, l.edges(ask)...)
	for _, spendings := range [][]limit.Spending{ask.Missed, ask.Own, ask.Seen, ask.Returned, ask.Floor} {
		args = append(args, strconv.Itoa(len(spendings)))
		for _, spent := range spendings {
			args = append(args, whole(max(ask.At-spent.At, 0)/microsecond), number(spent.Permits))
		}
	}
	for _, c := range ask.Corrections {
		args = append(args, whole(c.Stamp), number(c.Permits))
	}
	// The release is not in the key, or each one would start with a fresh allowance.
	reply, err := l.run(ctx, script.Lua, []string{l.prefix + ":" + url.QueryEscape(rule) + script.mark + key}, args)
	if err != nil {
		return nil, err
	}
	grant := &limit.Grant{
		Born: reply[0] * microsecond, At: reply[1] * microsecond, Left: float64(reply[2]),
		Retry: reply[3] * microsecond, Again: reply[4] * microsecond, Reset: reply[5] * microsecond, Total: float64(reply[6]),
	}
	for run := reply[7:]; len(run) > 0; run = run[4:] {
		grant.Runs = append(grant.Runs, limit.Run{Permits: float64(run[0]), Start: run[1] * microsecond, End: run[2] * microsecond, Stamp: run[3]})
	}
	return grant, nil
}

// edges lists, after their number, the bounds of a calendar's windows around the ledger's time. The script picks by its own.
func (l *ledger) edges(ask *limit.Ask) []string {
	if ask.Calendar == nil {
		return []string{"0"}
	}
	edges := ask.Calendar.Edges(l.clock.expected() * microsecond)
	args := []string{strconv.Itoa(len(edges))}
	for _, edge := range edges {
		args = append(args, whole(edge/microsecond))
	}
	return args
}

const (
	microsecond = 1000
	maxGap      = 1e17 // three years, which keeps every span within the range of an instant
)

func whole(n int64) string    { return strconv.FormatInt(n, 10) }
func number(n float64) string { return strconv.FormatFloat(n, 'g', -1, 64) }
