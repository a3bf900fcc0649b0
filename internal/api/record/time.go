package record

import (
	"strings"
	"time"
)

// ParseZonedTime reads a date and time with its zone, as people write ISO 8601: with or
// without seconds, with spaces, and with an offset such as +08:00, +0800 or +08.
func ParseZonedTime(text string) (time.Time, bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if !strings.Contains(text, "T") {
		text = strings.Replace(text, " ", "T", 1)
	}
	text = strings.ReplaceAll(text, " ", "")
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(time.DateOnly+"T"+clock+zone, text); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}
