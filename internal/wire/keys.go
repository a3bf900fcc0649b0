package wire

import (
	"cmp"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// KeyID is one value of a rule's key, as exceptions and access lists spell it.
type KeyID struct {
	Key string `json:"key"`
	// Missing means that the requests lacked the key. Key is then the client's
	// address if they were counted by that, and else empty.
	Missing bool `json:"missing,omitempty"`
	// By is the entry of the rule's fairBy that Key is a value of. In a Refusal, it is what made the request heavy.
	By rules.Key `json:"by,omitempty"`
}

// KeyCount is what one rule did with one key, in the terms of Counts.
type KeyCount struct {
	KeyID
	Pass   int64 `json:"pass"`
	Block  int64 `json:"block"`
	Shadow int64 `json:"shadow,omitempty"`
}

// RuleKeys is the busiest keys of one rule, busiest first. No count is too high,
// and all are exact if Others is zero.
type RuleKeys struct {
	Top    []KeyCount `json:"top,omitempty"`
	Others int64      `json:"others,omitempty"` // requests that are in no count of Top
}

// Cut returns the first n keys, with the rest among the others.
func (r RuleKeys) Cut(n int) RuleKeys {
	n = min(n, len(r.Top))
	for _, k := range r.Top[n:] {
		r.Others += k.Pass + k.Block
	}
	r.Top = append([]KeyCount(nil), r.Top[:n]...)
	return r
}

// KeySum adds up the counts of one rule's keys.
type KeySum struct {
	Others int64
	counts []KeyCount
	index  map[KeyID]int
}

// Add adds to a key's count.
func (s *KeySum) Add(k KeyCount) {
	if i, known := s.index[k.KeyID]; known {
		sum := &s.counts[i]
		sum.Pass, sum.Block, sum.Shadow = sum.Pass+k.Pass, sum.Block+k.Block, sum.Shadow+k.Shadow
		return
	}
	if s.index == nil {
		s.index = map[KeyID]int{}
	}
	s.index[k.KeyID], s.counts = len(s.counts), append(s.counts, k)
}

// Busiest returns at most n keys, in no promised order, and ends the use of s.
func (s *KeySum) Busiest(n int) RuleKeys {
	if len(s.counts) <= n {
		return RuleKeys{s.counts, s.Others}
	}
	return s.Ranked().Cut(n)
}

// Reset empties s for a new use, and keeps its memory.
func (s *KeySum) Reset() {
	clear(s.index)
	s.Others, s.counts = 0, s.counts[:0]
}

// Ranked returns every key, and ends the use of s.
func (s *KeySum) Ranked() RuleKeys {
	slices.SortFunc(s.counts, func(a, b KeyCount) int {
		if order := cmp.Compare(b.Pass+b.Block, a.Pass+a.Block); order != 0 {
			return order
		}
		return cmp.Compare(a.Key, b.Key)
	})
	return RuleKeys{s.counts, s.Others}
}
