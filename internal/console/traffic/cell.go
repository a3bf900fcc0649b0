package traffic

import (
	"math"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// A cell is the traffic of one series in one step.
type cell struct {
	wire.Counts
	// The busiest second, which a cell of one second leaves zero.
	peakPass, peakBlock int64
	// found sums, in hundredths, what an adaptive limit had found on each instance in each second.
	// foundFor counts those seconds, and a cell of one second leaves it zero.
	found, foundFor int64
}

func (c *cell) add(other *cell) {
	c.Add(other.Counts)
	c.raisePeaks(other.peakPass, other.peakBlock)
	c.found += other.found
	c.foundFor += other.foundFor
}

// Reset empties the cell, and keeps its memory for the next use.
func (c *cell) Reset() {
	c.Counts.Reset()
	*c = cell{Counts: c.Counts}
}

const (
	foundScale = 100
	// maxFound keeps a wild report from overflowing the sums.
	maxFound = 1e9
)

func (c *cell) addFound(limit float64) {
	c.found += int64(math.Round(min(max(limit, 0), maxFound) * foundScale))
}

// closeSecond makes a cell that holds one whole second fit to be added to a longer step.
func (c *cell) closeSecond() {
	c.raisePeaks(c.Pass, c.Block)
	c.foundFor = min(c.found, 1)
}

// meanFound is the limit of all instances together, over the seconds in which any reported one.
func (c *cell) meanFound() float64 {
	return math.Round(float64(c.found)/float64(max(c.foundFor, 1))) / foundScale
}

func (c *cell) raisePeaks(pass, block int64) {
	c.peakPass, c.peakBlock = max(c.peakPass, pass), max(c.peakBlock, block)
}

// cells are keyed by Unix time or by series.
type cells[K comparable] map[K]*cell

func (m cells[K]) at(key K) *cell {
	c := m[key]
	if c == nil {
		c = new(cell)
		m[key] = c
	}
	return c
}

// cellOf is at for a key that is read from packed counts, which it copies only if it is new.
func cellOf(m cells[string], key []byte) *cell {
	if c := m[string(key)]; c != nil {
		return c
	}
	return m.at(string(key))
}

// within returns the cells under key, which it makes if need be.
func within[Outer, Inner comparable](m map[Outer]cells[Inner], key Outer) cells[Inner] {
	if m[key] == nil {
		m[key] = cells[Inner]{}
	}
	return m[key]
}
