package rules

import (
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/calendar"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// Window is a limit's: a Duration, or else Day, Week or Month.
type Window Duration

// The windows that follow the calendar. Each is a nanosecond over its usual length, which tells it from a written duration.
const (
	Day   = Window(calendar.Day + 1)
	Week  = Window(calendar.Week + 1)
	Month = Window(calendar.Month + 1)
)

// DefaultWindow holds where a limit states none.
const DefaultWindow = Window(time.Second)

var windowWords = map[Window]string{Day: "day", Week: "week", Month: "month"}

// IsCalendar reports whether w is Day, Week or Month.
func (w Window) IsCalendar() bool { return w == Day || w == Week || w == Month }

// Length is how long the window usually lasts: 30 days for a month.
func (w Window) Length() time.Duration {
	if w.IsCalendar() {
		return time.Duration(w - 1)
	}
	return time.Duration(w)
}

func (w Window) String() string {
	if w.IsCalendar() {
		return windowWords[w]
	}
	return Duration(w).String()
}

// MarshalText implements encoding.TextMarshaler.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads a Duration or one of the words, in any letter case.
func (w *Window) UnmarshalText(text []byte) error {
	for window, word := range windowWords {
		if strings.EqualFold(strings.TrimSpace(string(text)), word) {
			*w = window
			return nil
		}
	}
	err := (*Duration)(w).UnmarshalText(text)
	if err != nil {
		return tree.Errorf("must be a duration with its unit, such as 500ms, 10s or 1h, or day, week or month, not %s", tree.Quote(string(text)))
	}
	return nil
}

// Calendar is the one that a valid limit's windows follow, or nil if they need none.
func (l *Limit) Calendar() *calendar.Calendar { return l.WithDefaults().Window.In(l.TimeZone) }

// In is the calendar of such windows in a known zone, or nil if they need none.
func (w Window) In(zone string) *calendar.Calendar {
	if zone == "" && !w.IsCalendar() {
		return nil
	}
	c, _ := calendar.Of(w.Length(), zone) // an unknown zone is not valid
	return c
}

// WindowAt returns when the fixed window that holds at begins and ends.
func (l *Limit) WindowAt(at time.Time) (start, end time.Time) {
	if c := l.Calendar(); c != nil {
		from, to := c.Bounds(at.UnixNano())
		return time.Unix(0, from), time.Unix(0, to)
	}
	length := l.WithDefaults().Window.Length()
	start = time.Unix(0, at.UnixNano()-at.UnixNano()%int64(length))
	return start, start.Add(length)
}

// NextReset is when the fixed window that holds now ends, in its zone, if both are valid as they are typed.
func NextReset(window, zone string, now time.Time) (end time.Time, ok bool) {
	l := Limit{TimeZone: zone}
	location, err := calendar.Zone(zone)
	if err != nil || l.Window.UnmarshalText([]byte(window)) != nil {
		return end, false
	}
	// Shorter windows are over before the answer is read, and each length would leave a calendar behind.
	inMinutes := l.Window > 0 && Duration(l.Window) <= MaxDuration && l.Window.Length()%time.Minute == 0
	if !inMinutes && !l.Window.IsCalendar() {
		return end, false
	}
	_, end = l.WindowAt(now)
	return end.In(location), true
}

var timeZoneField = Field{
	Path: "timeZone", Export: Noted("Sentinel's windows follow no time zone"), Preview: Modelled,
	Label: "Time zone", Example: "UTC", Help: "Windows begin by this zone's clock, such as Asia/Shanghai.", When: "algorithm=fixed-window",
}

func (c checker) limitWindow(l *Limit) {
	isFixed := l.Algorithm == FixedWindow
	switch {
	case l.Window.IsCalendar():
		c.must(isFixed, "window", "follows the calendar, so it needs algorithm fixed-window")
	case Duration(l.Window) > MaxDuration:
		c.fail("window", "must be from 1ms to %s, or day, week or month, but is %s", MaxDuration, l.Window)
	default:
		c.duration("window", Duration(l.Window))
	}
	if l.TimeZone != "" && c.must(isFixed, "timeZone", "applies only to algorithm fixed-window") {
		_, err := calendar.Zone(l.TimeZone)
		if err != nil {
			c.bad("timeZone", l.TimeZone, "%s is not a known time zone; write its IANA name, such as Asia/Shanghai, Europe/Berlin or UTC")
		}
	}
	if l.TimeZone == "" && !l.Window.IsCalendar() {
		return
	}
	// Other windows are stretched until they hold one permit.
	const belowOne = "cannot be between 0 and 1 in a window that follows the calendar or a time zone"
	c.must(l.Threshold <= 0 || l.Threshold >= 1, "threshold", belowOne)
	for _, threshold := range l.Exceptions {
		if !c.must(threshold <= 0 || threshold >= 1, "exceptions", belowOne) {
			return
		}
	}
}
