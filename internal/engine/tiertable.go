package engine

import (
	"crypto/sha256"
	"errors"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"unsafe"
)

// A slot is one word: a key's fingerprint, and below it the number of its tier. Number 0 is no tier.
const (
	tierBits = 8
	tierMask = 1<<tierBits - 1
	// fewestTierSlots is a power of two, as all sizes are.
	fewestTierSlots = 1 << 10
	// memoSlots, of 8 bytes each, remember the tiers of the secret keys that were seen lately.
	memoSlots = 1 << 17
)

// ErrTooManyTiers means that a TierTable has met more names than it can number. A new one starts afresh.
var ErrTooManyTiers = errors.New("the tier table has had too many different tiers")

// TierTable is an app's tier table as an instance holds it: 8 bytes for each slot, and no key's text.
// Keys are told apart by 56 bits of a hash with a secret seed. One goroutine may Set while any number look up, and none waits.
type TierTable struct {
	// An entry names its key either by value or by SHA-256. Each form has its seed, so that no value can pose as a hash.
	ofValue, ofHash maphash.Seed

	slots atomic.Pointer[[]atomic.Uint64] // open addressing, linear probing; a removed key keeps its slot
	names atomic.Pointer[[]string]        // by number
	// memo spares a busy key the SHA-256. It is nil until some entry is a hash.
	memo atomic.Pointer[[memoSlots]atomic.Uint64]
	// edition is part of each fingerprint in the memo, so that a change outdates them all.
	edition   atomic.Uint64
	hasValues atomic.Bool // some entry is no hash

	filled, keys int // for Set alone
}

// NewTierTable returns an empty table with room for so many keys. It grows as needed.
func NewTierTable(keys int) *TierTable {
	t := &TierTable{ofValue: maphash.MakeSeed(), ofHash: maphash.MakeSeed()}
	t.names.Store(&[]string{""})
	t.slots.Store(new(make([]atomic.Uint64, slotsFor(keys))))
	return t
}

// slotsFor leaves at least half free, so that a search seldom leaves its cache line.
func slotsFor(keys int) int {
	size := fewestTierSlots
	for size < 2*keys {
		size *= 2
	}
	return size
}

// fingerprint is never zero, which marks a free slot.
func fingerprint(hash uint64) uint64 { return max(hash&^tierMask, tierMask+1) }

// findSlot returns the slot that has the fingerprint, or else the free one that it would take, and what that holds.
func findSlot(slots []atomic.Uint64, mark uint64) (*atomic.Uint64, uint64) {
	last := uint64(len(slots) - 1)
	for i := mark >> tierBits; ; i++ {
		slot := &slots[i&last]
		held := slot.Load()
		if held == 0 || held&^tierMask == mark {
			return slot, held
		}
	}
}

// Len is the number of keys that have a tier. It is for the goroutine that calls Set.
func (t *TierTable) Len() int { return t.keys }

// Set gives a key a tier, or with "" takes it away. The key is a value, or what HashValue makes of one.
// The two forms are two entries, so a table must keep to one for each key.
func (t *TierTable) Set(key, tier string) error {
	number, err := t.numberOf(tier)
	if err != nil {
		return err
	}
	sum, isHash := parseHash(key)
	if isHash {
		if t.memo.Load() == nil {
			t.memo.Store(new([memoSlots]atomic.Uint64))
		}
		t.put(maphash.Bytes(t.ofHash, sum[:]), number)
	} else {
		t.hasValues.Store(true)
		t.put(maphash.String(t.ofValue, key), number)
	}
	const oddAndMixed = 0x9e3779b97f4a7c15 // so that no two editions are alike in the bits of a fingerprint
	t.edition.Add(oddAndMixed)
	return nil
}

func (t *TierTable) numberOf(tier string) (uint64, error) {
	names := *t.names.Load()
	if number := slices.Index(names, tier); number >= 0 {
		return uint64(number), nil
	}
	if len(names) > tierMask {
		return 0, ErrTooManyTiers
	}
	t.names.Store(new(append(slices.Clone(names), tier)))
	return uint64(len(names)), nil
}

func (t *TierTable) put(hash, number uint64) {
	slots, mark := *t.slots.Load(), fingerprint(hash)
	slot, held := findSlot(slots, mark)
	if held == 0 && number == 0 {
		return
	}
	slot.Store(mark | number)
	if held == 0 {
		t.filled++
	}
	if held&tierMask != 0 {
		t.keys--
	}
	if number != 0 {
		t.keys++
	}
	if t.filled > len(slots)/4*3 {
		t.rehash(slots)
	}
}

// rehash moves the keys that have a tier into new slots. Lookups under way finish in the old ones.
func (t *TierTable) rehash(old []atomic.Uint64) {
	slots := make([]atomic.Uint64, slotsFor(t.keys))
	for i := range old {
		if held := old[i].Load(); held&tierMask != 0 {
			slot, _ := findSlot(slots, held&^tierMask)
			slot.Store(held)
		}
	}
	t.filled = t.keys
	t.slots.Store(&slots)
}

// Tier implements TierSource.
func (t *TierTable) Tier(value string) string {
	var q tierQuestion
	t.ask(&q, value)
	return t.answer(&q)
}

// tierQuestion is a look-up whose hashes are worked out. What is left is the read of a slot, which is likely to miss the cache.
type tierQuestion struct {
	ofValue uint64
	ofHash  uint64 // zero unless some entry is a hash, and the memo lacks the key
	memo    uint64 // what the memo has for the key, or is to have but for the tier; zero without a memo
}

func (t *TierTable) ask(q *tierQuestion, value string) {
	*q = tierQuestion{ofValue: maphash.String(t.ofValue, value)}
	memo := t.memo.Load()
	if memo == nil {
		return
	}
	q.memo = fingerprint(q.ofValue ^ t.edition.Load())
	if held := memo[q.memoSlot()].Load(); held&^tierMask == q.memo {
		q.memo = held
		return
	}
	sum := sha256.Sum256(unsafe.Slice(unsafe.StringData(value), len(value))) // a copy would allocate
	q.ofHash = fingerprint(maphash.Bytes(t.ofHash, sum[:]))
}

func (q *tierQuestion) memoSlot() uint64 { return q.ofValue >> tierBits % memoSlots }

func (t *TierTable) answer(q *tierQuestion) string {
	switch {
	case q.memo == 0:
		return t.nameIn(t.held(q.ofValue))
	case q.ofHash == 0:
		return t.nameIn(q.memo)
	}
	held := t.held(q.ofHash)
	if held&tierMask == 0 && t.hasValues.Load() {
		held = t.held(q.ofValue)
	}
	t.memo.Load()[q.memoSlot()].Store(q.memo | held&tierMask)
	return t.nameIn(held)
}

func (t *TierTable) held(hash uint64) uint64 {
	_, held := findSlot(*t.slots.Load(), fingerprint(hash))
	return held
}

func (t *TierTable) nameIn(slot uint64) string { return (*t.names.Load())[slot&tierMask] }
