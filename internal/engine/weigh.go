package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file weighs a call by the keys of a rule's fairBy. What a rule makes of the weight is up to the rule.

// shortestWeighing is long enough to tell a script from a person's burst of clicks, even on one of many instances.
const shortestWeighing = 10 * time.Second

// weights are what a rule's keys have sent. They outlive releases. Nothing is locked under their lock.
type weights struct {
	hasher hasher
	mu     sync.Mutex
	sketch *limit.Sketch
}

// fairRule is a rule's fairBy as one release has it.
type fairRule struct {
	*weights
	of   *rule
	keys []fairKey
}

type fairKey struct {
	name   rules.Key
	key    key    // of one part
	salt   uint64 // keeps equal values of two keys apart
	secret bool
}

// newFairRule returns nil for no keys. It keeps the weights in *kept, which is part of the rule's lasting state.
// They fade within memory, or shortestWeighing if that is longer.
func (c *compiler) newFairRule(of *rule, keys []rules.Key, kept **weights, memory time.Duration) *fairRule {
	if len(keys) == 0 {
		return nil
	}
	memory = max(memory, shortestWeighing)
	if *kept == nil {
		*kept = &weights{hasher: newHasher(), sketch: limit.NewSketch(memory)}
	}
	r := &fairRule{weights: *kept, of: of}
	r.mu.Lock()
	r.sketch.SetMemory(memory)
	r.mu.Unlock()
	for _, name := range keys {
		k := newKey([]rules.Key{name})
		r.keys = append(r.keys, fairKey{name: name, key: k, salt: r.hasher.text(string(name)), secret: k.secret()})
	}
	c.hasFairBy = true
	return r
}

// weighing is what one rule makes of a call.
type weighing struct {
	rule   *fairRule
	in     *member // from which the key is read
	weight limit.Weight
	key    *fairKey
	hash   uint64 // of that key's value
}

// fairValue is a call's value of one key.
type fairValue struct {
	key *fairKey
	in  *member
}

// weigh counts n against the call's keys under r, once for each call. If r then
// refuses the call or objects to it, the verdict and the report name the key with no more ado.
func (c *Call) weigh(r *fairRule, in *member, n float64, now int64) {
	if c.weighingOf(r.of) != nil {
		return
	}
	var values [rules.MaxFairKeys]fairValue
	var hashes [rules.MaxFairKeys]uint64
	// Keys that the call has come first, so that among equals it is one of those that is named.
	present, absent := 0, len(r.keys)
	for i := range r.keys {
		value := fairValue{&r.keys[i], in}
		hash := c.fairHash(r, value)
		if c.ambiguous {
			value, hash = c.heaviestReading(r, value, n, now)
		}
		if hash == 0 {
			absent--
			values[absent] = value
			continue
		}
		values[present], hashes[present] = value, hash
		present++
	}
	if present < len(r.keys) {
		standIn := c.standIn(r, hashes[:present])
		for i := present; i < len(r.keys); i++ {
			hashes[i] = r.hasher.mix(standIn, values[i].key.salt)
		}
	}

	r.mu.Lock()
	weight := r.sketch.Weigh(hashes[:len(r.keys)], n, now)
	r.mu.Unlock()
	named := values[weight.Key]
	c.weighings = append(c.weighings, weighing{})
	w := &c.weighings[len(c.weighings)-1] // filled in where it lies, as claims are
	w.rule, w.weight = r, weight
	w.key, w.in, w.hash = named.key, named.in, hashes[weight.Key]
}

// fairHash is zero if the value is missing.
func (c *Call) fairHash(r *fairRule, v fairValue) uint64 {
	hash := c.partHash(&r.hasher, v.key.key, v.in)
	if hash == 0 {
		return 0
	}
	return hash ^ v.key.salt
}

// standIn takes the place of a value that is missing: the call's other keys, or else its address. So those
// who lack a key do not weigh each other down, and to leave it out is no better than to keep to one value.
func (c *Call) standIn(r *fairRule, present []uint64) (hash uint64) {
	if len(present) == 0 {
		return r.hasher.client(c.client())
	}
	for _, other := range present {
		hash ^= other
	}
	return hash
}

// heaviestReading picks among the values of a key that is repeated, as nobody knows which one the upstream reads.
func (c *Call) heaviestReading(r *fairRule, first fairValue, n float64, now int64) (fairValue, uint64) {
	others, ok := c.otherReadings(first.key.key, first.in)
	if !ok { // too many to weigh, which must not be a way to hide one: all such calls are one nameless sender
		nameless := *first.in
		nameless.reading = new(keyReading)
		return fairValue{first.key, &nameless}, first.key.salt
	}
	if len(others) == 0 {
		return first, c.fairHash(r, first)
	}
	readings := []*member{first.in}
	for i := range others {
		readings = append(readings, &others[i])
	}
	var values []fairValue
	var hashes []uint64
	for _, in := range readings {
		value := fairValue{first.key, in}
		hash := c.fairHash(r, value)
		if hash != 0 && !slices.Contains(hashes, hash) {
			values = append(values, value)
			hashes = append(hashes, hash)
		}
	}
	if len(values) == 0 {
		return first, 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	heaviest := r.sketch.Heaviest(hashes, n, now)
	return values[heaviest], hashes[heaviest]
}

// weighingOf is nil unless r has weighed the call.
func (c *Call) weighingOf(r *rule) *weighing {
	for i := range c.weighings {
		if w := &c.weighings[i]; w.rule.of == r {
			return w
		}
	}
	return nil
}

// heavyRefusal is the weighing of the rule that refused the call, if that found it heavy.
func (c *Call) heavyRefusal() *weighing {
	w := c.weighingOf(c.refuser)
	if w == nil || !w.weight.Heavy {
		return nil
	}
	return w
}

// appendFairKey writes the value that w names as it may leave the instance, or else the client's address.
func (c *Call) appendFairKey(to []byte, w *weighing) (_ []byte, missing bool) {
	start := len(to)
	to = c.appendKey(to, w.key.key, w.in, w.key.secret)
	if len(to) > start {
		return to, false
	}
	if c.client().IsValid() {
		to = appendClient(to, c.client())
	}
	return to, true
}
