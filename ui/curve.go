package ui

import (
	"math"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// The edges of a curve's plot, in the units of its view box.
const (
	curveLeft   = 44
	curveRight  = 505
	curveTop    = 22
	curveBottom = 166
)

// A curve is a symptom against load, laid out for SVG.
type curve struct {
	xTicks, yTicks []tick
	line           []string // of "x,y"
	x              func(float64) string
}

type tick struct{ at, text string }

func newCurve(a record.Advice) (c curve) {
	height, highest := func(b record.Band) float64 { return b.P50 }, 0.0
	if a.Symptom == record.Failures {
		height = func(b record.Band) float64 { return b.ErrorPct }
	}
	for _, b := range a.Bands {
		highest = max(highest, height(b))
	}
	var y func(float64) string
	c.x, c.xTicks = axis(a.Highest, curveLeft, curveRight)
	y, c.yTicks = axis(highest, curveBottom, curveTop)
	for _, b := range a.Bands {
		c.line = append(c.line, c.x(b.Load)+","+y(height(b)))
	}
	return c
}

// axis places values from zero to a round number past most between two edges.
func axis(most, from, to float64) (place func(float64) string, ticks []tick) {
	most = max(most, 0.01)
	gap := math.Pow(10, math.Floor(math.Log10(most/5)))
	for _, times := range []float64{2, 2.5, 2} {
		if most/gap > 5 {
			gap *= times
		}
	}
	gaps := math.Ceil(most / gap)
	place = func(value float64) string { return strconv.FormatFloat(from+(to-from)*value/(gaps*gap), 'f', 1, 64) }
	for i := range int(gaps) + 1 {
		ticks = append(ticks, tick{place(float64(i) * gap), amount(float64(i) * gap)})
	}
	return place, ticks
}
