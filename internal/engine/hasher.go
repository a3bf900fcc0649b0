package engine

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"net/netip"
)

// hasher tells the keys of one limit apart by 64 bits. It is a secret, so a client
// cannot work out a value that shares another's count. Unlike a maphash.Seed it can
// be saved, and the limit's counts with it.
type hasher struct{ A, B uint64 }

func newHasher() hasher { return hasher{rand.Uint64(), rand.Uint64()} }

func (h *hasher) mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^h.A, b^h.B)
	hi, lo = bits.Mul64(hi^h.B, lo^h.A)
	return hi ^ lo
}

// text mixes in sixteen bytes at a time. The last words may overlap, as the length is mixed in too.
func (h *hasher) text(text string) uint64 {
	order, b := binary.LittleEndian, []byte(text)
	sum := uint64(len(b)+1) * (h.B | 1)
	for ; len(b) > 16; b = b[16:] {
		sum = h.mix(sum^order.Uint64(b), order.Uint64(b[8:]))
	}
	switch n := len(b); {
	case n >= 8:
		return h.mix(sum^order.Uint64(b), order.Uint64(b[n-8:]))
	case n >= 4:
		return h.mix(sum^uint64(order.Uint32(b)), uint64(order.Uint32(b[n-4:])))
	case n > 0:
		return h.mix(sum, uint64(b[0])|uint64(b[n/2])<<8|uint64(b[n-1])<<16)
	default:
		return h.mix(sum, 0)
	}
}

// client hashes an IPv4 address, or the site of an IPv6 one.
func (h *hasher) client(addr netip.Addr) uint64 {
	if addr.Is4() {
		b := addr.As4()
		return h.mix(1, uint64(binary.BigEndian.Uint32(b[:])))
	}
	b := addr.As16()
	return h.mix(binary.BigEndian.Uint64(b[:8]), 0)
}
