package limit

import (
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/calendar"
)

// A History of a long fixed window is written by the hour, so that an edit to a shorter window finds what was
// spent within that one. The hours are then merged, but for the few seams at which such a window can have begun.

const fixedSlot = int64(time.Hour)

// Seams lists, in order, the starts of this window and the last, and of this month, this week, yesterday,
// today and this hour in the window's zone. Only a fixed window of over an hour has any.
func (q *Quota) Seams(now int64) []int64 {
	if q.Algorithm != FixedWindow || q.span <= fixedSlot {
		return nil
	}
	start, _ := q.Bounds(now)
	lastStart, _ := q.Bounds(start - 1)
	var zone string
	if q.Calendar != nil {
		zone = q.Calendar.Zone
	}
	startOf := func(period time.Duration, at int64) int64 {
		c, _ := calendar.Of(period, zone) // the zone is that of a calendar
		began, _ := c.Bounds(at)
		return began
	}
	today := startOf(calendar.Day, now)
	seams := []int64{
		lastStart, start, startOf(calendar.Month, now), startOf(calendar.Week, now), startOf(calendar.Day, today-1), today, q.Slot(now),
	}
	slices.Sort(seams)
	return slices.Compact(seams)
}

// Merge makes one slot of all that lie between two seams. It works in place.
func (h History) Merge(seams []int64) History {
	merged := h[:0]
	for _, s := range h {
		next, isSeam := slices.BinarySearch(seams, s.Slot)
		if !isSeam && next > 0 && next < len(seams) {
			s.Slot = seams[next-1]
		}
		merged = merged.Add(s)
	}
	return merged
}
