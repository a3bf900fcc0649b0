package envoy

import (
	"math"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Unit is one of those in which Envoy states a rate.
type Unit struct {
	Name   string // as in its protocol
	Window rules.Window
	// windows is how many of them the unit lasts.
	windows float64
}

// Units are in the order of their lengths.
var Units = []Unit{
	{"SECOND", rules.Window(time.Second), 1},
	{"MINUTE", rules.Window(time.Minute), 1},
	{"HOUR", rules.Window(time.Hour), 1},
	{"DAY", rules.Day, 1},
	{"WEEK", rules.Week, 1},
	{"MONTH", rules.Month, 1},
	{"YEAR", rules.Month, 12},
}

// UnitNamed takes any letter case.
func UnitNamed(name string) (Unit, bool) {
	for _, unit := range Units {
		if strings.EqualFold(unit.Name, name) {
			return unit, true
		}
	}
	return Unit{}, false
}

// Threshold is for each of the unit's windows.
func (u Unit) Threshold(perUnit float64) float64 { return math.Ceil(perUnit / u.windows) }
