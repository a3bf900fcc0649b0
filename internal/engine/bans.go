package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// sweepBansEvery is how often a table drops the bans that have ended.
const sweepBansEvery = int64(5 * time.Second)

type banID struct {
	rule string // its identity
	name countName
}

// ban is the latest word on one count: of two, the one with the later since holds. Times are in Unix milliseconds, as they travel.
type ban struct {
	since, until int64
	lifted       bool
	obeyed       bool // the lift has emptied this instance's count
}

// banTable holds the bans of all limits, apart from releases, so it can be filled before the rules arrive.
type banTable struct {
	size atomic.Int32 // of byID, so that an empty table needs no lock

	mu       sync.RWMutex
	byID     map[banID]ban
	unsent   map[banID]string // begun here and not yet heard back, with their keys as they may be shown
	unposted map[banID]bool   // the same, for a BanBoard
	sweptAt  int64
	began    chan struct{}
}

func newBanTable() *banTable {
	return &banTable{byID: map[banID]ban{}, unsent: map[banID]string{}, unposted: map[banID]bool{}, began: make(chan struct{}, 1)}
}

func millis(nanos int64) int64 { return nanos / int64(time.Millisecond) }

// find returns the zero ban if there is no word on the count.
func (t *banTable) find(id banID) ban {
	if t.size.Load() == 0 {
		return ban{}
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byID[id]
}

// obey reports whether the count has a lift that this is the first to act on.
func (t *banTable) obey(id banID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.byID[id]
	if !b.lifted || b.obeyed {
		return false
	}
	b.obeyed = true
	t.byID[id] = b
	return true
}

// end is when the ban ends if a ban lasts no longer than length, or zero if it is not in force at now.
func (b ban) end(length time.Duration, now int64) int64 {
	end := wire.Ban{Since: b.since, Until: b.until}.End(length).UnixNano()
	if b.lifted || end <= now {
		return 0
	}
	return end
}

// begin bans a count, unless it is banned already or the table is full.
func (t *banTable) begin(id banID, shown string, length time.Duration, now int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.byID[id]
	if last.end(length, now) != 0 {
		return
	}
	since := max(millis(now), last.since+1) // a lift may bear the time of a clock that is ahead
	kept := t.put(id, ban{since: since, until: since + length.Milliseconds()}, now)
	if !kept {
		return
	}
	t.announce(id, shown)
}

// announce has a ban sent to the other instances. It needs the lock.
func (t *banTable) announce(id banID, shown string) {
	t.unsent[id] = shown
	t.unposted[id] = true
	select {
	case t.began <- struct{}{}:
	default:
	}
}

// move gives the bans of renamed limits their new identities. swap puts the new rules in force, and meanwhile
// the bans have both, so that no request finds a gap.
func (t *banTable) move(identities map[string]string, swap func()) {
	t.copyTo(identities, false)
	swap()
	t.copyTo(identities, true)
}

func (t *banTable) copyTo(identities map[string]string, dropOld bool) {
	if len(identities) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for old, b := range t.byID {
		identity, isRenamed := identities[old.rule]
		if !isRenamed {
			continue
		}
		if id := (banID{identity, old.name}); b.since > t.byID[id].since {
			t.byID[id] = b
			if !b.lifted { // an instance that starts on the new rules knows no other identity
				t.announce(id, t.unsent[old])
			}
		}
		if dropOld {
			t.drop(old)
		}
	}
	t.size.Store(int32(len(t.byID)))
}

// drop needs the lock.
func (t *banTable) drop(id banID) {
	delete(t.byID, id)
	delete(t.unsent, id)
	delete(t.unposted, id)
}

// put needs the lock. A full table keeps the bans that it has, so that nobody can end one by causing others.
func (t *banTable) put(id banID, b ban, now int64) (kept bool) {
	if len(t.byID) >= wire.MaxBans {
		t.sweep(now)
	}
	_, known := t.byID[id]
	if !known && !b.lifted && len(t.byID) >= wire.MaxBans {
		return false
	}
	t.byID[id] = b
	t.size.Store(int32(len(t.byID)))
	return true
}

// sweep needs the lock.
func (t *banTable) sweep(now int64) {
	if now-t.sweptAt < sweepBansEvery {
		return
	}
	t.sweptAt = now
	for id, b := range t.byID {
		if b.until <= millis(now) {
			t.drop(id)
		}
	}
	if len(t.byID) == 0 { // a map keeps its memory
		t.byID, t.unsent, t.unposted = map[banID]ban{}, map[banID]string{}, map[banID]bool{}
	}
	t.size.Store(int32(len(t.byID)))
}

func (t *banTable) tidy(now int64) {
	if t.size.Load() > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.sweep(now)
	}
}

func (t *banTable) isFull() bool { return t.size.Load() >= wire.MaxBans }

func (b ban) onWire(id banID) wire.Ban {
	return wire.Ban{Rule: id.rule, Count: id.name.String(), Since: b.since, Until: b.until, Lifted: b.lifted}
}

// HasBans reports whether some limit in force bans.
func (e *Engine) HasBans() bool { return e.current.Load().longestBan > 0 }

// BanBegan receives after a ban has begun on this instance.
func (e *Engine) BanBegan() <-chan struct{} { return e.bans.began }

// UnsentBans lists up to most of the bans that began here, and have not come back through TakeBans.
func (e *Engine) UnsentBans(most int) (bans []wire.Ban) {
	t := e.bans
	t.mu.RLock()
	defer t.mu.RUnlock()
	for id, shown := range t.unsent {
		if len(bans) == most {
			break
		}
		b := t.byID[id].onWire(id)
		b.Key = shown
		bans = append(bans, b)
	}
	return bans
}

// TakeBans puts in force the bans and lifts of all instances, in any order and any number of times.
func (e *Engine) TakeBans(bans []wire.Ban, now int64) {
	e.bans.takeAll(bans, func(id banID) { delete(e.bans.unsent, id) }, now)
}

// takeAll calls heard, under the lock, for each count of which the sender knows as much as the table.
func (t *banTable) takeAll(bans []wire.Ban, heard func(banID), now int64) {
	for _, b := range bans {
		name, ok := parseCountName(b.Count)
		if ok {
			t.take(banID{b.Rule, name}, ban{since: b.Since, until: b.Until, lifted: b.Lifted}, heard, now)
		}
	}
}

func (t *banTable) take(id banID, b ban, heard func(banID), now int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.byID[id]
	if b.since > known.since && b.until > millis(now) {
		t.put(id, b, now)
	}
	if b.since >= known.since {
		heard(id)
	}
}

// savedBan is a ban in the saved state, which holds no key's text.
type savedBan struct {
	wire.Ban
	Unsent, Obeyed bool
}

func (t *banTable) toSave() (saved []savedBan) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for id, b := range t.byID {
		_, unsent := t.unsent[id]
		saved = append(saved, savedBan{b.onWire(id), unsent, b.obeyed})
	}
	return saved
}

// restore takes up bans from a clock that was behind this one by shift.
func (t *banTable) restore(saved []savedBan, shift, now int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range saved {
		name, _ := parseCountName(s.Count) // the file has a checksum
		id := banID{s.Rule, name}
		// since stays as it is: it says which of two words is the later, to the console too.
		kept := t.put(id, ban{s.Since, s.Until + millis(shift), s.Lifted, s.Obeyed}, now)
		if kept && s.Unsent {
			t.unsent[id] = ""
			t.unposted[id] = true
		}
	}
}
