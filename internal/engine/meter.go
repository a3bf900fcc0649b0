package engine

import (
	"math"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Meter reads a cluster limit's stored usage as instances do. It is for one goroutine.
type Meter struct {
	rule *limitRule
	in   *member
	call Call
}

// NewMeter takes a valid cluster limit, in any mode.
func NewMeter(l *rules.Limit) *Meter {
	inForce := *l
	inForce.Mode = rules.Enforce
	e := New()
	rel := e.compile(&rules.Set{Limits: []*rules.Limit{&inForce}}, e.current.Load())
	e.current.Store(rel)
	m := &Meter{rule: rel.limits[0]}
	m.call.reset(e, request.None{}, false)
	m.call.keyIsGiven = true
	m.in = appendMember(&m.call.members, rel.byClusterLimit[l.Name])
	return m
}

// Count returns the ID of the key's count, and those under which the instances with these hashers may have handed
// some of it over. It returns none if they cannot be worked out from the key, or the limit leaves the key out.
func (m *Meter) Count(key string, hashers []wire.CountID) []wire.CountID {
	r := m.rule
	_, isHash := parseHash(key)
	if r.perMatch || r.origin == rules.OriginOther || (isHash && len(r.key) > 0) {
		return nil
	}
	if r.key.isOnly(fromIP) {
		key, _, _ = strings.Cut(key, "/") // an IPv6 site
	}
	m.call.givenKey = key
	cl := claim{limitUse: limitUse{r, r.role}, sharing: &sharing{in: m.in, givenKey: key}}
	if !m.call.identify(&cl, m.in) {
		return nil
	}
	theirs := make([]hasher, len(hashers))
	for i := range hashers {
		theirs[i] = hasherIn(&hashers[i])
	}
	return append([]wire.CountID{m.call.countID(&cl)}, m.call.earlierIDs(&cl, theirs)...)
}

// Keep is how long a spending can matter.
func (m *Meter) Keep() time.Duration { return time.Duration(m.rule.keep()) }

// SplitsEvenly reports whether, without Redis, each instance keeps to its share, whatever the others have left.
func (m *Meter) SplitsEvenly() bool { return !m.rule.followsPool() }

// AlwaysBids reports whether all calls under that threshold bid for their permits, on that many instances with no Redis.
func (m *Meter) AlwaysBids(threshold float64, instances int) bool {
	return m.rule.alwaysBids(new(m.quotaAt(threshold)), float64(instances))
}

func (m *Meter) quotaAt(threshold float64) limit.Quota {
	spec := m.rule.quota.Spec
	spec.Threshold = threshold
	return spec.Quota()
}

// Seams are those of limit.Quota, in Unix milliseconds.
func (m *Meter) Seams(now time.Time) []int64 {
	seams := m.rule.quota.Seams(now.UnixNano())
	for i := range seams {
		seams[i] /= millisecond
	}
	return seams
}

// Forgets is when nothing that was spent until now counts any more.
func (m *Meter) Forgets(now time.Time) time.Time {
	if q := &m.rule.quota; q.Algorithm == limit.FixedWindow {
		_, end := q.Bounds(now.UnixNano())
		return time.Unix(0, end)
	}
	return now.Add(m.Keep())
}

// Read says what is used and left of a threshold, and when all of it is free again.
func (m *Meter) Read(spendings []wire.Spent, threshold float64, now time.Time) (used, remaining int64, resetsAt time.Time) {
	var history limit.History
	for i := range spendings {
		history = history.Add(slotted(&spendings[i]))
	}
	q := m.quotaAt(threshold)
	permits, reset := history.Used(&q, now.UnixNano())
	permits = math.Ceil(permits)
	return int64(permits), int64(min(max(q.Capacity()-permits, 0), wire.MaxPermits)), now.Add(time.Duration(reset))
}

// Shown is a value of l's key as it may be stored: as it is, or else as its hash. A hash stays as it is.
func Shown(l *rules.Limit, value string) string {
	_, isHash := parseHash(value)
	k := newKey(l.Key)
	_, isRange := request.ParseRange(value)
	switch {
	case isHash:
		return strings.ToLower(value)
	case value == "" || (k.isOnly(fromIP) && isRange) || (!k.secret() && showable(value) && !k.hasLongArg(value)):
		return value
	default:
		return HashValue(value)
	}
}
