// Package calendar says when fixed windows begin and end in a time zone. It follows
// the zone's wall clock, so a day has 23 or 25 hours when daylight saving starts or ends.
// Zone data is built in, for machines that have none.
package calendar

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata"
)

// The periods that are not told by their length alone. Weeks begin on Monday.
const (
	Day   = 24 * time.Hour
	Week  = 7 * Day
	Month = 30 * Day
)

const (
	// usualShift is how far daylight saving moves a clock. A window no longer than that
	// comes twice when the clock goes back; a longer one is stretched.
	usualShift = time.Hour
	// longestShift is that of Antarctica/Troll.
	longestShift = 2 * time.Hour
)

// Calendar divides time into windows. It is safe for concurrent use.
type Calendar struct {
	terms
	location *time.Location
	latest   atomic.Pointer[window]
}

type terms struct {
	Period time.Duration
	Zone   string
}

type window struct{ start, end int64 }

// calendars holds one Calendar for the same terms, so that they can be compared with ==.
var calendars sync.Map

// Of returns the calendar of that period in the zone with that IANA name, or in UTC for "".
func Of(period time.Duration, zone string) (*Calendar, error) {
	wanted := terms{period, zone}
	if known, ok := calendars.Load(wanted); ok {
		return known.(*Calendar), nil
	}
	location, err := Zone(zone)
	if err != nil {
		return nil, err
	}
	known, _ := calendars.LoadOrStore(wanted, &Calendar{terms: wanted, location: location})
	return known.(*Calendar), nil
}

// Zone finds a zone by its IANA name. It refuses the names of the machine's own, on which instances would differ.
func Zone(name string) (*time.Location, error) {
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("the zone %s differs from one machine to the next", name)
	}
	return time.LoadLocation(name)
}

// Longest is the most that one window can last.
func (c *Calendar) Longest() time.Duration {
	switch {
	case c.Period == Month:
		return Month + Day + longestShift
	case c.Period > usualShift:
		return c.Period + longestShift
	default:
		return c.Period
	}
}

// Bounds returns the window that holds now, which is from start until just before end. All are Unix nanoseconds.
func (c *Calendar) Bounds(now int64) (start, end int64) {
	w := c.latest.Load()
	if w == nil || now < w.start || now >= w.end {
		w = &window{c.startOf(now), c.endOf(now)}
		c.latest.Store(w)
	}
	return w.start, w.end
}

// Edges returns the bounds of the window that holds now, between those of its two neighbours.
func (c *Calendar) Edges(now int64) [4]int64 {
	start, end := c.Bounds(now)
	return [4]int64{c.startOf(start - 1), start, end, c.endOf(end)}
}

func (c *Calendar) startOf(now int64) int64 {
	start := c.onTheWall(now).start - c.offset(now)
	changed, _ := time.Unix(0, now).In(c.location).ZoneBounds()
	switch {
	case changed.Before(time.Unix(0, start)):
		return start
	case c.runsThrough(changed.UnixNano()):
		return c.startOf(changed.UnixNano() - 1)
	default:
		return changed.UnixNano()
	}
}

func (c *Calendar) endOf(now int64) int64 {
	end := c.onTheWall(now).end - c.offset(now)
	_, changes := time.Unix(0, now).In(c.location).ZoneBounds()
	switch {
	case !changes.After(time.Unix(0, now)) || changes.After(time.Unix(0, end)):
		return end
	case c.runsThrough(changes.UnixNano()):
		return c.endOf(changes.UnixNano())
	default:
		return changes.UnixNano()
	}
}

// runsThrough reports whether one window holds both sides of an instant at which the zone's offset may change.
func (c *Calendar) runsThrough(change int64) bool {
	shifts := c.offset(change-1) != c.offset(change)
	if shifts && c.Period <= usualShift {
		return false
	}
	return c.onTheWall(change-1) == c.onTheWall(change)
}

func (c *Calendar) offset(now int64) int64 {
	_, seconds := time.Unix(0, now).In(c.location).Zone()
	return int64(seconds) * int64(time.Second)
}

// onTheWall is the window that holds now, as readings of the zone's clock.
func (c *Calendar) onTheWall(now int64) window {
	wall := now + c.offset(now)
	date := time.Unix(0, wall).UTC()
	start := wall - wall%int64(c.Period)
	switch c.Period {
	case Month:
		first := time.Date(date.Year(), date.Month(), 1, 0, 0, 0, 0, time.UTC)
		return window{first.UnixNano(), first.AddDate(0, 1, 0).UnixNano()}
	case Week:
		start = date.Truncate(Week).UnixNano() // Truncate counts from the year 1, which began on a Monday
	}
	return window{start, start + int64(c.Period)}
}

// MarshalBinary implements encoding.BinaryMarshaler, for saved counts.
func (c *Calendar) MarshalBinary() ([]byte, error) { return json.Marshal(c.terms) }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (c *Calendar) UnmarshalBinary(data []byte) error {
	err := json.Unmarshal(data, &c.terms)
	if err != nil {
		return err
	}
	c.location, err = Zone(c.Zone)
	return err
}
