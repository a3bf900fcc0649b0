package wire

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
)

// ErrCorrupt is the error of an Unpacker.
var ErrCorrupt = errors.New("packed counts are corrupt")

// PackBytes appends s with its length before it. Packed numbers are varints.
func PackBytes[T string | []byte](b []byte, s T) []byte {
	return append(binary.AppendVarint(b, int64(len(s))), s...)
}

// Pack appends the counts.
func (c *Counts) Pack(b []byte) []byte {
	latency := c.Latency[:min(len(c.Latency), LatencyBuckets)]
	first := 0
	for first < len(latency) && latency[first] == 0 {
		first++
	}
	for _, n := range [...]int64{c.Pass, c.Block, c.Shadow, c.Errors, c.LatencyMicros, int64(first), int64(len(latency))} {
		b = binary.AppendVarint(b, n)
	}
	for _, n := range latency[first:] {
		b = binary.AppendVarint(b, n)
	}
	b = binary.AppendVarint(b, int64(len(c.BlockedBy)))
	for rule, n := range c.BlockedBy {
		b = binary.AppendVarint(PackBytes(b, rule), n)
	}
	return b
}

// An Unpacker reads what was packed. It yields zeros after its first error.
type Unpacker struct {
	Rest []byte
	Err  error
}

// Number reads a varint.
func (u *Unpacker) Number() int64 {
	var n [1]int64
	u.addNumbers(n[:])
	return n[0]
}

// addNumbers adds a varint to each of sums. Reading them in runs is much of a console's speed under a large fleet.
func (u *Unpacker) addNumbers(sums []int64) {
	rest := u.Rest
	for i := range sums {
		zigzag, size := binary.Uvarint(rest) // which is inlined, unlike Varint
		if size <= 0 {
			u.Rest, u.Err = nil, ErrCorrupt
			return
		}
		sums[i] += int64(zigzag>>1) ^ -int64(zigzag&1)
		rest = rest[size:]
	}
	u.Rest = rest
}

func (u *Unpacker) upTo(most int) int {
	n := u.Number()
	if n < 0 || n > int64(most) {
		u.Rest, u.Err = nil, ErrCorrupt
		return 0
	}
	return int(n)
}

// Bytes reads what PackBytes wrote, without copying it.
func (u *Unpacker) Bytes() []byte {
	n := u.upTo(len(u.Rest))
	if n > len(u.Rest) {
		u.Rest, u.Err = nil, ErrCorrupt
		return nil
	}
	b := u.Rest[:n]
	u.Rest = u.Rest[n:]
	return b
}

// AddCounts reads counts and adds them to c.
func (u *Unpacker) AddCounts(c *Counts) {
	sums := [...]int64{c.Pass, c.Block, c.Shadow, c.Errors, c.LatencyMicros}
	u.addNumbers(sums[:])
	c.Pass, c.Block, c.Shadow, c.Errors, c.LatencyMicros = sums[0], sums[1], sums[2], sums[3], sums[4]
	first, end := u.upTo(LatencyBuckets), u.upTo(LatencyBuckets)
	c.widen(end)
	u.addNumbers(c.Latency[min(first, end):end])
	for range u.upTo(len(u.Rest)) {
		if c.BlockedBy == nil {
			c.BlockedBy = map[string]int64{}
		}
		rule := string(u.Bytes())
		c.BlockedBy[rule] += u.Number()
	}
}

// widen gives c at least that many latency buckets, in one allocation.
func (c *Counts) widen(buckets int) {
	if had := len(c.Latency); buckets > had {
		c.Latency = slices.Grow(c.Latency, buckets-had)[:buckets]
		clear(c.Latency[had:])
	}
}

// CountsByName travels packed, in Base64: as JSON objects, the counts of a large
// fleet would take most of a console's time. A field added to the end of one name's
// counts must be optional to its reader.
type CountsByName map[string]Counts

// MarshalText implements encoding.TextMarshaler.
func (m CountsByName) MarshalText() ([]byte, error) {
	packed, one := binary.AppendVarint(nil, int64(len(m))), []byte(nil)
	for name, c := range m {
		one = c.Pack(one[:0])
		packed = PackBytes(PackBytes(packed, name), one)
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *CountsByName) UnmarshalText(text []byte) error {
	var packed packedByName
	if err := packed.UnmarshalText(text); err != nil {
		return err
	}
	*m = CountsByName{}
	return packed.each(func(name []byte, c *Counts) {
		var own Counts
		own.Add(*c)
		(*m)[string(name)] = own
	})
}

// packedByName is a CountsByName that has been checked, but is still packed.
type packedByName []byte

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *packedByName) UnmarshalText(text []byte) (err error) {
	*p, err = base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	return p.each(func([]byte, *Counts) {})
}

var spareCounts = sync.Pool{New: func() any { return new(Counts) }}

// each visits every name. Its counts hold only during the visit.
func (p *packedByName) each(visit func(name []byte, c *Counts)) error {
	u := Unpacker{Rest: *p}
	c, _ := spareCounts.Get().(*Counts)
	defer spareCounts.Put(c)
	for range u.upTo(len(u.Rest)) {
		name, one := u.Bytes(), Unpacker{Rest: u.Bytes()}
		c.Reset()
		one.AddCounts(c)
		if one.Err != nil {
			return one.Err
		}
		visit(name, c)
	}
	return u.Err
}
