package engine

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// ExactKeys is how many keys of a rule a report names, and so counts exactly.
	ExactKeys = 100

	sketchKeys  = 128
	slotBits    = 10  // eight slots for each key, so that most look-ups take one probe
	floodKeys   = 32  // that a sketch reports once it has overflowed
	maxSketches = 128 // in each stripe; further rules' keys are not told apart

	// A report names at most this many keys, and those of an app's instances together fleetKeys.
	reportKeys = 2000
	fleetKeys  = 20_000
)

// A sketch finds the busiest keys of one limit in one stripe, between two Drains.
// It counts every call of a key that it holds. Once it is full it drops its
// quietest keys, and takes in ever fewer new ones: a busy key soon gets its turn,
// while a flood of single calls costs one probe each.
type sketch struct {
	others    int64 // calls that are in no key's count
	skip, gap int   // misses to pass over before the next key is taken in, and after it
	keys      []sketchKey
	slots     [1 << slotBits]uint8 // open addressing: a place in keys, from 1
}

type sketchKey struct {
	hash                uint64
	pass, block, shadow uint32
	missing             bool
	text                []byte
	by                  rules.Key // of fairBy
}

func (k *sketchKey) calls() int64 { return int64(k.pass) + int64(k.block) }

// slot is where hash is, or where it would go. The low bits of a hash pick its shard.
func (s *sketch) slot(hash uint64) *uint8 {
	for i := hash >> (64 - slotBits); ; i++ {
		if at := &s.slots[i%uint64(len(s.slots))]; *at == 0 || s.keys[*at-1].hash == hash {
			return at
		}
	}
}

// countKeys runs under the stripe's lock.
func (c *Call) countKeys() {
	for i := range c.claims {
		cl := &c.claims[i]
		refusedByAnother := c.refuser != nil && c.refuser != &cl.rule
		if len(cl.key) == 0 || refusedByAnother {
			continue
		}
		k, isNew := c.countKey(cl.counter, cl.hash, !cl.result.OK)
		if isNew {
			k.text, k.missing = c.appendLimitKey(k.text, cl.limitRule, c.readingOf(cl), cl.key.secret())
		}
	}
}

// countWeighedKeys counts a call once for each rule with fairBy, under the key that says most about it.
// It runs under the stripe's lock.
func (c *Call) countWeighedKeys() {
	for i := range c.weighings {
		w := &c.weighings[i]
		r := w.rule.of
		if c.refuser != nil && c.refuser != r {
			continue
		}
		k, isNew := c.countKey(r.counter, w.hash, slices.Contains(c.objectors, r))
		if isNew {
			k.text, k.missing = c.appendFairKey(k.text, w)
			k.by = w.key.name
		}
	}
}

// countKey counts the call under one key of a rule. A key that is new has yet to be given its text.
func (c *Call) countKey(rule *counter, hash uint64, objected bool) (k *sketchKey, isNew bool) {
	t := c.tally(rule)
	if t.sketch == nil {
		c.startSketch(t)
	}
	s := t.sketch
	if s == nil {
		t.unsketched++
		return nil, false
	}
	switch at := *s.slot(hash); {
	case at != 0:
		k = &s.keys[at-1]
	case s.skip > 0:
		s.skip--
		s.others++
		return nil, false
	default:
		k, isNew = s.takeIn(hash), true
	}
	if c.refuser != nil {
		k.block++
		return k, isNew
	}
	k.pass++
	if objected {
		k.shadow++
	}
	return k, isNew
}

// startSketch gives t a sketch, if the stripe has one to spare.
func (c *Call) startSketch(t *tally) {
	s := &c.engine.stripes[c.stripe]
	if s.sketching == maxSketches {
		return
	}
	if s.sketching == len(s.sketches) {
		s.sketches = append(s.sketches, new(sketch))
	}
	t.sketch = s.sketches[s.sketching]
	s.sketching++
}

func (s *sketch) takeIn(hash uint64) *sketchKey {
	if len(s.keys) == sketchKeys {
		s.dropQuietest(sketchKeys / 2)
		s.gap = 4*s.gap + 7 // 7, 35, 147: so even a flood overflows a sketch only a few times
	}
	// The gap varies, or a key that comes at a fixed beat could be passed over for good.
	s.skip = int(bits.RotateLeft64(hash, 32) % uint64(2*s.gap+1))
	s.keys = slices.Grow(s.keys, 1)[:len(s.keys)+1]
	k := &s.keys[len(s.keys)-1]
	*k = sketchKey{hash: hash, text: k.text[:0]}
	*s.slot(hash) = uint8(len(s.keys))
	return k
}

// dropQuietest keeps at most n keys. Those that it drops leave their buffers for the next.
func (s *sketch) dropQuietest(n int) {
	var buffer [sketchKeys]int64
	calls := buffer[:len(s.keys)]
	for i := range s.keys {
		calls[i] = s.keys[i].calls()
	}
	slices.Sort(calls)
	cut := calls[len(calls)-n-1]
	kept := 0
	clear(s.slots[:])
	for i := range s.keys {
		if k := &s.keys[i]; k.calls() <= cut {
			s.others += k.calls()
			continue
		}
		s.keys[kept], s.keys[i] = s.keys[i], s.keys[kept]
		kept++
		*s.slot(s.keys[kept-1].hash) = uint8(kept)
	}
	s.keys = s.keys[:kept]
}

// keySums gathers the sketches of all stripes, by rule.
type keySums map[string]*wire.KeySum

func (sums keySums) take(t *tally) {
	if t.sketch == nil && t.unsketched == 0 {
		return
	}
	sum := sums[t.of.name]
	if sum == nil {
		sum = new(wire.KeySum)
		sums[t.of.name] = sum
	}
	sum.Others += t.unsketched
	if s := t.sketch; s != nil {
		if s.gap > 0 && len(s.keys) > floodKeys {
			s.dropQuietest(floodKeys)
		}
		sum.Others += s.others
		for _, k := range s.keys {
			sum.Add(wire.KeyCount{
				KeyID: wire.KeyID{Key: string(k.text), Missing: k.missing, By: k.by},
				Pass:  int64(k.pass), Block: int64(k.block), Shadow: int64(k.shadow),
			})
		}
		*s = sketch{keys: s.keys[:0]}
	}
}

// top shares a report's room among the rules; those with few keys leave theirs to the rest.
func (sums keySums) top(peers int) map[string]wire.RuleKeys {
	if len(sums) == 0 {
		return nil
	}
	top, names := make(map[string]wire.RuleKeys, len(sums)), make([]string, 0, len(sums))
	for name, sum := range sums {
		top[name] = sum.Ranked()
		names = append(names, name)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(len(top[a].Top), len(top[b].Top)) })
	room := min(reportKeys, fleetKeys/peers)
	for i, name := range names {
		evenPart := max(room/(len(names)-i), 1)
		top[name] = top[name].Cut(min(ExactKeys, evenPart))
		room -= len(top[name].Top)
	}
	return top
}
