// Package engine decides whether a request may pass, and counts what it
// decided. A release is compiled aside and swapped in whole, and what a rule has
// counted follows it into the next release. All the rules on a request
// are decided as one step, under the locks of just the counts that it touches.
//
// To follow a request, read enter.go, decide.go, claims.go and charge.go; cluster.go
// and lease.go add limits that instances share, and pool.go their usage. Package request does the parsing.
//
// Locks are taken in this order: Engine.mu; the shards of limits, by lockRank and then
// by index; the shedders of system rules, by lockRank. Adaptive limiters come last, and
// nothing is locked under any other.
//
// Time is an argument, in Unix nanoseconds: Now, or the clock of a log.
package engine

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/token"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// keyMemory is what the keys of all limits together may take, in bytes.
const keyMemory = 256 << 20

// tidiedAtOnce is how many limits one tidy visits, so that its cost does not grow with their number.
const tidiedAtOnce = 64

var (
	started     = time.Now()
	startedUnix = started.UnixNano()
)

// Now is the time in Unix nanoseconds. It never steps, even if the system clock does.
func Now() int64 { return startedUnix + int64(time.Since(started)) }

// WallAhead is by how much the system clock has stepped ahead of Now.
func WallAhead() int64 {
	wall := time.Now()
	return wall.UnixNano() - startedUnix - int64(wall.Sub(started))
}

// Engine enforces one app's rules. It is safe for concurrent use.
type Engine struct {
	current   atomic.Pointer[release]
	peers     atomic.Int64           // as the console last said
	cutOff    atomic.Pointer[cutOff] // nil while there are none
	byConsole census
	byNacos   census
	apart     census                      // the part of those that has only Nacos
	ledger    atomic.Pointer[ledgerState] // nil without one
	usage     *usage                      // nil without a console
	tierTable tierState
	sealed    atomic.Bool

	mu         sync.Mutex // orders Apply and tidy; no request takes it
	lockRank   uint64     // the last one given to a rule's state
	tidied     int        // the limit whose keys were tidied last
	wallAhead  int64      // of Now, as last set
	budget     *limit.Budget
	authority  *token.Authority
	identities rules.Identities // of the next set to be applied
	source     Source           // of the same

	retired       []retiree // oldest first, and under mu too
	tidiedRetiree int

	stripes    [stripes]stripe
	nextStripe atomic.Uint32
	total      *counter
	other      *counter
	names      nameSet
	sampler    refusalSampler

	lastCanary atomic.Int64 // the last to have been in force since the last Drain

	bans, shadowBans *banTable
}

// New returns an engine with no rules, which passes everything.
func New() *Engine {
	e := &Engine{
		budget: limit.NewBudget(keyMemory),
		total:  &counter{subject: ofTotal},
		other:  &counter{subject: ofResource, name: wire.OtherResources},
	}
	e.bans, e.shadowBans = newBanTable(), newBanTable()
	e.sampler.hasher = newHasher()
	e.current.Store(e.compile(new(rules.Set), new(release)))
	return e
}

// Apply puts set in force, or else leaves the rules as they are.
func (e *Engine) Apply(set *rules.Set) error { return e.ApplyWith(set, nil) }

// A Source says where a set of rules is from, for refusals and reports to cite.
type Source struct {
	Seq    int64 // of the release; 0 for a rule file
	Canary int64 // the plan whose canary the set is, or 0
}

// SetSource names the source of the sets applied from now on.
func (e *Engine) SetSource(source Source) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.source = source
}

// SetIdentities says which rule is which in the sets applied from now on, so that a renamed limit keeps what is spent.
func (e *Engine) SetIdentities(identities rules.Identities) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.identities = identities
}

// ApplyWith is Apply, and hands attachment to every Call that set decides.
func (e *Engine) ApplyWith(set *rules.Set, attachment any) error {
	if err := set.Validate(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	old := e.current.Load()
	e.recallRetired(set, old.limitStates)
	moved := e.followRenames(set, old.limitStates)
	next := e.compile(set, old)
	next.attachment = attachment
	if e.usage != nil {
		e.usage.apply(next, e.ledger.Load() != nil, Now())
	}
	e.bans.move(moved, func() { e.putInForce(next) })
	e.shadowBans.move(moved, func() {})
	for identity, state := range old.limitStates {
		if next.limitStates[identity] != state {
			e.retire(identity, state)
		}
	}
	for _, r := range next.limits {
		e.follow(r)
	}
	if ledger := e.ledger.Load(); ledger != nil {
		e.remind(ledger, false, Now())
	}
	return nil
}

// putInForce needs e.mu.
func (e *Engine) putInForce(next *release) {
	e.current.Store(next)
	if next.source.Canary != 0 {
		e.lastCanary.Store(next.source.Canary)
	}
}

// newLockRank needs e.mu.
func (e *Engine) newLockRank() uint64 {
	e.lockRank++
	return e.lockRank
}

// OriginHeader is the header that names the calling app.
func (e *Engine) OriginHeader() string { return e.current.Load().originHeader }

// SetPeers says how many instances of the app are live, this one included.
// Zero means unknown, and leaves the last known number.
func (e *Engine) SetPeers(n int) {
	if n <= 0 {
		return
	}
	before := e.peers.Swap(int64(n))
	e.byConsole.note(n, false, Now())
	if int64(n) > before {
		e.welcomePeer(Now())
	}
}

// SetListedPeers says how many instances of the app Nacos lists, this one included, and how many of them have nothing
// else. A lower number is always doubted, as an instance that has lost its Nacos server serves on. Zero
// means that Nacos is away, so a number that is still in doubt will not be confirmed.
func (e *Engine) SetListedPeers(n, apart int, now int64) {
	before := e.byNacos.most(now)
	e.byNacos.note(cmp.Or(n, before), true, now)
	if n > 0 {
		e.noteApart(apart, n, now)
	}
	if n > before {
		e.welcomePeer(now)
	}
}

// welcomePeer reports at once, as a newcomer is waiting to read what was spent with no room left for it.
func (e *Engine) welcomePeer(now int64) {
	if e.usage != nil {
		e.usage.hasten(now)
	}
}

// Sample feeds system protection, about once a second: the fraction of the CPU
// that the instance may use which is in use, and the one-minute load average.
func (e *Engine) Sample(cpu, load float64) {
	for _, r := range e.current.Load().system {
		r.shedder.Lock(0) // as of the last request
		r.shedder.Sample(&r.bounds, cpu, load)
		r.shedder.Unlock()
	}
}

// tidy frees the idle keys of the next few limits.
func (e *Engine) tidy(now int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	rel := e.current.Load()
	states := rel.toTidy
	for range min(len(states), tidiedAtOnce) {
		e.tidied = (e.tidied + 1) % len(states)
		states[e.tidied].tidy(maxIdleLeases/max(len(rel.byClusterLimit), 1), now)
	}
	e.tidyRetired(now)
	e.bans.tidy(now)
	e.shadowBans.tidy(now)
}

func (s *limitState) tidy(idleLeases int, now int64) {
	s.table.Tidy(now)
	if s.leases != nil {
		s.tidyLeases(idleLeases, now)
	}
}
