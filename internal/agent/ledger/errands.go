package ledger

import (
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/limit"
)

var (
	//go:embed lease.lua
	leaseLua string
	//go:embed window.lua
	windowLua string
	//go:embed bucket.lua
	bucketLua string
	//go:embed errands.lua
	errandsLua string

	leaseScript = rueidis.NewLuaScript(strings.Join([]string{
		preludeLua,
		fmt.Sprint("local slices, leap = ", limit.LedgerSlices, ", ", leap),
		"local hasJustLeapt = nextText() == 'true'",
		"local isSharded = nextText() == 'true'",
		"local function answer(packedAsk, stored)", leaseLua, "if isBucket then", bucketLua, "else", windowLua, "end", "end",
		errandsLua,
	}, "\n"))
)

// forms has how the script knows each algorithm, and its mark in a key.
var forms = map[limit.Algorithm]struct {
	isBucket, variant bool
	mark              string
}{
	limit.SlidingWindow: {false, false, ":s:"},
	limit.FixedWindow:   {false, true, ":f:"},
	limit.TokenBucket:   {true, false, ":t:"},
	limit.LeakyBucket:   {true, true, ":l:"},
}

// mostAtOnce keeps a script call short: this many asks for busy sliding windows, the dearest kind, take Redis about 10 ms.
const mostAtOnce = 64

// ErrandsAtOnce implements engine.Ledger.
func (l *ledger) ErrandsAtOnce() int {
	if a := l.attempt.Load(); a == nil || a.isSharded.Load() {
		return 1
	}
	return mostAtOnce
}

// Deliver implements engine.Ledger.
func (l *ledger) Deliver(ctx context.Context, errands []*engine.Errand) {
	a, err := l.await(ctx)
	if err != nil {
		failAll(errands, err)
		return
	}
	if len(errands) == 1 || !a.isSharded.Load() {
		err = l.leaseTogether(ctx, a, errands)
		if len(errands) == 1 || !spansSlots(err) {
			failAll(errands, err)
			return
		}
		a.isSharded.Store(true) // behind one address. It has run nothing, so it is safe to ask again
	}
	var calls sync.WaitGroup
	for i := range errands {
		calls.Go(func() { l.Deliver(ctx, errands[i:i+1]) })
	}
	calls.Wait()
}

// failAll does nothing without an error.
func failAll(errands []*engine.Errand, err error) {
	if err == nil {
		return
	}
	for _, errand := range errands {
		errand.Err = err
	}
}

// leaseTogether makes one script call, and returns an error if that fails as a whole.
func (l *ledger) leaseTogether(ctx context.Context, a *attempt, errands []*engine.Errand) error {
	keys, args := make([]string, len(errands)), slices.Grow(l.clock.args(), 2+len(errands))
	args = append(args, strconv.FormatBool(l.clock.hasJustLeapt()), strconv.FormatBool(a.isSharded.Load()))
	var packed packedList
	for i, errand := range errands {
		// The release is not in the key, or each one would start with a fresh allowance.
		keys[i] = l.prefix + ":" + url.QueryEscape(errand.Rule) + forms[errand.Ask.Algorithm].mark + errand.Key
		l.pack(&packed, &errand.Ask)
		args = append(args, packed.take())
	}
	answer, err := a.exec(ctx, leaseScript, keys, args)
	if err != nil {
		return err
	}
	replies, err := answer.ToArray()
	for i, reply := range replies {
		if reply.IsInt64() {
			sameAs, _ := reply.ToInt64()
			errands[i].Grant = errands[sameAs-1].Grant
			continue
		}
		numbers, err := reply.AsIntSlice()
		if err != nil {
			errands[i].Err = a.failure(err)
			continue
		}
		errands[i].Grant = grantOf(numbers)
	}
	return err
}

func grantOf(reply []int64) *limit.Grant {
	grant := &limit.Grant{
		Born: reply[0] * microsecond, At: reply[1] * microsecond, Left: float64(max(reply[2], 0)), Unsure: reply[2] < 0,
		Retry: reply[3] * microsecond, Again: reply[4] * microsecond, Reset: reply[5] * microsecond, Total: float64(reply[6]),
	}
	for run := reply[7:]; len(run) > 0; run = run[4:] {
		grant.Runs = append(grant.Runs, limit.Run{
			Permits: float64(run[0]), Start: run[1] * microsecond, End: run[2] * microsecond, Stamp: run[3],
		})
	}
	return grant
}

// pack writes an ask as lease.lua reads it. It holds no instant of its own, so the first asks for new keys come out equal.
func (l *ledger) pack(to *packedList, ask *limit.Ask) {
	form := forms[ask.Algorithm]
	to.flags(form.isBucket, form.variant, ask.AtLeast, ask.Amended, ask.Raise, ask.Pooled)
	to.numbers(ask.Capacity, min(ask.Gap, maxGap)/microsecond, ask.Need, ask.Least, ask.Spare, ask.Ample)
	to.times(ask.Span, ask.Period, ask.Lead, ask.Debt, ask.Memory, ask.Born)
	to.shortText(strconv.FormatUint(uint64(ask.Reporter), 36))
	if ask.RestartedAt == 0 {
		to.numbers(math.Inf(1))
	} else {
		to.times(ask.At - ask.RestartedAt)
	}
	// The bounds of a calendar's windows around the ledger's time. The script picks by its own.
	if ask.Calendar == nil {
		to.numbers(0)
	} else {
		edges := ask.Calendar.Edges(l.clock.expected() * microsecond)
		to.numbers(float64(len(edges)))
		to.times(edges[:]...)
	}
	for _, spendings := range [][]limit.Spending{ask.Missed, ask.Own, ask.Seen, ask.Returned, ask.Floor} {
		to.numbers(float64(len(spendings)))
		for _, spent := range spendings {
			to.times(max(ask.At-spent.At, 0))
			to.numbers(spent.Permits)
		}
	}
	for _, c := range ask.Corrections {
		to.numbers(float64(c.Stamp), c.Permits)
	}
}

// packedList is an array in MessagePack, which Redis reads much faster than it does as many arguments.
type packedList struct {
	items  []byte
	length uint32
}

// MessagePack's first bytes.
const (
	packedShortText = 0xa0 // plus its length, which is under 32
	packedFalse     = 0xc2
	packedTrue      = 0xc3
	packedFloat     = 0xcb
	packedArray     = 0xdd
)

func (p *packedList) begin(first byte) {
	p.items = append(p.items, first)
	p.length++
}

func (p *packedList) flags(flags ...bool) {
	for _, isSet := range flags {
		if isSet {
			p.begin(packedTrue)
		} else {
			p.begin(packedFalse)
		}
	}
}

func (p *packedList) numbers(numbers ...float64) {
	for _, n := range numbers {
		p.begin(packedFloat)
		p.items = binary.BigEndian.AppendUint64(p.items, math.Float64bits(n))
	}
}

// times writes nanoseconds as whole microseconds.
func (p *packedList) times(times ...int64) {
	for _, t := range times {
		p.numbers(float64(t / microsecond))
	}
}

func (p *packedList) shortText(text string) {
	p.begin(packedShortText + byte(len(text)))
	p.items = append(p.items, text...)
}

// take returns the array, and starts another.
func (p *packedList) take() string {
	head := [5]byte{packedArray}
	binary.BigEndian.PutUint32(head[1:], p.length)
	packed := string(head[:]) + string(p.items)
	p.items, p.length = p.items[:0], 0
	return packed
}
