package engine

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// An app's instances together describe a burst of refusals in full, and then
// refusalRate a second. Past that, newKeyRate more a second go to keys that have
// had none described in that second, so that one bot cannot hide everyone else.
const (
	refusalBurst = 1000
	refusalRate  = 100
	newKeyRate   = 100
)

// Identified is a Request that has an ID other than its X-Request-Id header.
type Identified interface{ RequestID() string }

// refusalSampler picks the refusals to describe. Once it has spent a second's
// allowance it is only read, so a storm of refusals does not contend for it.
type refusalSampler struct {
	hasher         hasher
	spent, newKeys atomic.Int64
	peers          atomic.Int64      // as of the last Drain, less one
	seen           [64]atomic.Uint64 // a bit for each rule and key described since then, by their hash
}

func (s *refusalSampler) share(ofFleet int64) int64 { return max(ofFleet/(s.peers.Load()+1), 1) }

// take reports whether the call's refusal is to be described, and if so counts it.
func (s *refusalSampler) take(c *Call) bool {
	room := s.spent.Load() < s.share(refusalBurst)
	if !room && s.newKeys.Load() >= s.share(newKeyRate) {
		return false
	}
	hash := s.hasher.mix(uint64(c.refuser.position), c.refusedKeyHash())
	isNew := s.markSeen(hash)
	if room {
		s.spent.Add(1)
	} else if isNew {
		s.newKeys.Add(1)
	}
	return room || isNew
}

func (s *refusalSampler) markSeen(hash uint64) (isNew bool) {
	word := &s.seen[hash>>58] // the top six bits pick the word, and the bottom six its bit
	bit := uint64(1) << (hash % 64)
	if word.Load()&bit != 0 {
		return false
	}
	before := word.Or(bit)
	return before&bit == 0
}

func (s *refusalSampler) refill(peers int) {
	s.peers.Store(int64(peers - 1))
	spent := min(s.spent.Load(), s.share(refusalBurst))
	s.spent.Store(max(spent-s.share(refusalRate), 0))
	s.newKeys.Store(0)
	for i := range s.seen {
		s.seen[i].Store(0)
	}
}

// refusedKeyHash tells apart those who are refused: by the rule's key, or else by address.
func (c *Call) refusedKeyHash() uint64 {
	if w := c.weighingOf(c.refuser); w != nil {
		return w.hash
	}
	for i := range c.claims {
		if cl := &c.claims[i]; &cl.rule == c.refuser && len(cl.key) > 0 {
			return cl.hash
		}
	}
	return c.engine.sampler.hasher.client(c.client())
}

// A refusalNote is a refusal whose texts lie in its stripe's refusalText.
type refusalNote struct {
	wire.Refusal
	ends [6]int // of the texts, in their order
}

func (n *refusalNote) texts() [6]*string {
	return [...]*string{&n.Key, &n.Client, &n.Path, &n.RequestID, &n.Method, &n.Host}
}

// noteRefusal runs under the stripe's lock.
func (c *Call) noteRefusal(s *stripe) {
	sampled := c.engine.sampler.take(c)
	if !sampled {
		s.unlisted++
		return
	}
	s.refusals = slices.Grow(s.refusals, 1)[:len(s.refusals)+1]
	n := &s.refusals[len(s.refusals)-1]
	n.Refusal = wire.Refusal{
		At: c.began, Seq: c.release.source.Seq, Canary: c.release.source.Canary, Rule: c.refuser.name,
		Status: c.verdict.Refusal.Status, RetryMs: c.verdict.RetryAfter.Milliseconds(),
	}
	text := c.appendRefusedKey(s.refusalText, &n.Refusal)
	if w := c.heavyRefusal(); w != nil {
		text, n.Missing = c.appendFairKey(text, w)
		n.By = w.key.name
	}
	n.ends[0] = len(text)
	if client := c.client(); client.IsValid() {
		text = client.AppendTo(text)
	}
	n.ends[1] = len(text)
	c.keyText = append(c.keyText[:0], c.pathKey()...)
	c.maskSecrets(c.keyText)
	for i, value := range [...]string{request.View(c.keyText), c.requestID(), c.request.Method(), c.host()} {
		text = append(text, value[:min(len(value), wire.MaxRefusalText)]...)
		n.ends[2+i] = len(text)
	}
	s.refusalText = text
}

func (c *Call) requestID() string {
	if identified, ok := c.request.(Identified); ok {
		return identified.RequestID()
	}
	return c.FirstHeader(c.request, "X-Request-Id")
}

// appendRefusedKey also fills in the resource on which the rule refused.
func (c *Call) appendRefusedKey(to []byte, refusal *wire.Refusal) []byte {
	for i := range c.members {
		in := &c.members[i]
		refusal.Resource = in.name
		for _, r := range in.access {
			if &r.rule == c.refuser {
				to = c.appendKey(to, r.key, cmp.Or(r.refused(c, in), in), r.key.secret())
				refusal.Missing = len(to) == 0
				return to
			}
		}
		for _, use := range in.limits {
			if &use.rule == c.refuser && use.checks() {
				reading := c.refusedReading(use.limitRule, in)
				to, refusal.Missing = c.appendLimitKey(to, use.limitRule, reading, use.key.secret())
				return to
			}
		}
		if slices.ContainsFunc(in.breakers, func(use breakerUse) bool { return &use.rule == c.refuser }) {
			break
		}
	}
	return to
}

// moveRefusals dates them by the wall clock, from which the engine's may have drifted.
func (s *stripe) moveRefusals(to *wire.Report, now int64) {
	wall, start := time.Now(), 0
	for i := range s.refusals {
		n := &s.refusals[i]
		for j, field := range n.texts() {
			*field = strings.ToValidUTF8(string(s.refusalText[start:n.ends[j]]), "\uFFFD")
			start = n.ends[j]
		}
		n.At = wall.Add(time.Duration(n.At - now)).UnixMicro()
		to.Refusals = append(to.Refusals, n.Refusal)
	}
	to.Unlisted += s.unlisted
	s.unlisted = 0
	s.refusals = s.refusals[:0]
	s.refusalText = s.refusalText[:0]
}
