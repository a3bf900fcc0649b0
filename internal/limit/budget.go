package limit

import "sync/atomic"

// unbudgeted is the size of an array that is granted without asking, so
// that a flood on one rule leaves the others room to work.
const unbudgeted = 16 << 10

// Budget is the memory, in bytes, that a number of Tables share.
type Budget struct{ left atomic.Int64 }

// NewBudget returns a Budget of that many bytes.
func NewBudget(bytes int64) *Budget {
	b := new(Budget)
	b.left.Store(bytes)
	return b
}

// Left is how many bytes are free, or below zero if the budget is overdrawn.
func (b *Budget) Left() int64 { return b.left.Load() }

// resize accounts for an array that changes size, unless there is no room for it.
func (b *Budget) resize(from, to int) bool {
	left := b.overdraw(from, to)
	grows := to > max(from, unbudgeted)
	if grows && left < 0 {
		b.overdraw(to, from) // takes it back
		return false
	}
	return true
}

// overdraw accounts for an array that changes size, and returns what is left.
func (b *Budget) overdraw(from, to int) int64 {
	return b.left.Add(int64(max(from, unbudgeted) - max(to, unbudgeted)))
}
