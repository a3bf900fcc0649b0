package token

import (
	"hash/maphash"
	"strings"
	"sync"
)

const (
	// Tokens that are not believed have room of their own, so that a flood of them pushes out no others.
	believedBytes = 64 << 20
	rejectedBytes = 4 << 20
	shards        = 64
	// entryBytes is about what an entry takes beside its token and payload.
	entryBytes = 320
	// tailBytes of a token are of its signature, and so as good as all of it to pick a shard.
	tailBytes = 32
)

// cache has the verdicts that one set of keys gave. When it is full it forgets tokens at random.
type cache struct {
	keys   *keySet
	seed   maphash.Seed
	shards [shards]shard
}

type shard struct {
	mu                 sync.RWMutex
	believed, rejected shelf
}

type shelf struct {
	verdicts map[string]verdict
	bytes    int
}

func newCache(keys *keySet) *cache { return &cache{keys: keys, seed: maphash.MakeSeed()} }

func (c *cache) shardOf(text string) *shard {
	return &c.shards[maphash.String(c.seed, text[max(len(text)-tailBytes, 0):])%shards]
}

func (c *cache) get(text string) (found verdict, known bool) {
	s := c.shardOf(text)
	s.mu.RLock()
	defer s.mu.RUnlock()
	found, known = s.believed.verdicts[text]
	if !known {
		found, known = s.rejected.verdicts[text]
	}
	return found, known
}

func (c *cache) put(text string, v verdict) {
	s := c.shardOf(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.claims != nil {
		s.believed.put(text, v, believedBytes/shards)
	} else {
		s.rejected.put(text, v, rejectedBytes/shards)
	}
}

func (s *shelf) put(text string, v verdict, room int) {
	if _, known := s.verdicts[text]; known {
		return
	}
	if s.verdicts == nil {
		s.verdicts = map[string]verdict{}
	}
	s.bytes += sizeOf(text, v)
	for other, forgotten := range s.verdicts {
		if s.bytes <= room {
			break
		}
		s.bytes -= sizeOf(other, forgotten)
		delete(s.verdicts, other)
	}
	s.verdicts[strings.Clone(text)] = v
}

func sizeOf(text string, v verdict) int {
	if v.claims == nil {
		return entryBytes + len(text)
	}
	return entryBytes + len(text) + len(v.claims.payload)
}
