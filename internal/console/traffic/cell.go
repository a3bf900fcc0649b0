package traffic

import (
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A cell is the traffic of one series in one step.
type cell struct {
	wire.Counts
	// The busiest second, which a cell of one second leaves zero.
	peakPass, peakBlock int64
}

func (c *cell) add(other *cell) {
	c.Add(other.Counts)
	c.raisePeaks(other.peakPass, other.peakBlock)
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

// within returns the cells under key, which it makes if need be.
func within[Outer, Inner comparable](m map[Outer]cells[Inner], key Outer) cells[Inner] {
	if m[key] == nil {
		m[key] = cells[Inner]{}
	}
	return m[key]
}
