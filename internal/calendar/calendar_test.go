package calendar

import (
	"fmt"
	"testing"
	"time"
)

func mustOf(t *testing.T, period time.Duration, zone string) *Calendar {
	t.Helper()
	c, err := Of(period, zone)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// The model walks through two years, one of them a leap year, and sees a new window where the date's name changes.
func TestWindowsFollowTheDate(t *testing.T) {
	names := map[time.Duration]func(time.Time) string{
		6 * time.Hour: func(at time.Time) string { return fmt.Sprint(at.YearDay(), at.Hour()/6) },
		Day:           func(at time.Time) string { return at.Format(time.DateOnly) },
		Week:          func(at time.Time) string { return fmt.Sprint(at.ISOWeek()) },
		Month:         func(at time.Time) string { return at.Format("2006-01") },
	}
	// Havana has two midnights on one day of the year, Santiago none, and Lord Howe shifts by half an hour.
	zones := []string{"", "Asia/Kathmandu", "America/New_York", "America/Havana", "America/Santiago", "Australia/Lord_Howe"}
	const step = 15 * time.Minute
	for _, zone := range zones {
		for period, name := range names {
			c := mustOf(t, period, zone)
			at := time.Date(2039, 12, 1, 0, 0, 0, 0, time.UTC).In(c.location)
			start, end := c.Bounds(at.UnixNano())
			for was := name(at); at.Year() < 2042; at = at.Add(step) {
				is := name(at)
				if (is != was) != (at.UnixNano() >= end) {
					t.Fatalf("%s in %q: at %s, the window ends at %s", period, zone, at, time.Unix(0, end).In(c.location))
				}
				if is != was {
					start, end = at.UnixNano(), c.endOf(at.UnixNano())
					was = is
				}
				if c.startOf(at.UnixNano()) != start || c.endOf(at.UnixNano()) != end || end-start > int64(c.Longest()) {
					t.Fatalf("%s in %q: the window moves at %s", period, zone, at)
				}
			}
		}
	}
}

func TestAnHourThatComesTwiceIsTwoWindows(t *testing.T) {
	c := mustOf(t, time.Hour, "America/New_York")
	for hour := range 10 {
		at := time.Date(2027, 11, 7, hour, 0, 0, 0, time.UTC)
		start, end := c.Bounds(at.Add(time.Minute).UnixNano())
		if start != at.UnixNano() || end != at.Add(time.Hour).UnixNano() {
			t.Errorf("the window at %s is from %s to %s", at, time.Unix(0, start), time.Unix(0, end))
		}
	}
}

func TestUnknownZones(t *testing.T) {
	for _, zone := range []string{"Local", "Asia/Beijing", "../etc/passwd", "+08:00"} {
		if _, err := Of(Day, zone); err == nil {
			t.Errorf("%s is accepted", zone)
		}
	}
}
