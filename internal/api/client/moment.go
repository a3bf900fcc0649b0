package client

import (
	"fmt"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Moment is a time as typed on a command line.
type Moment struct{ Time time.Time }

// UnmarshalText reads a time with its zone, a local date with or without a time, or how long ago, such as 15m or 7d.
func (m *Moment) UnmarshalText(text []byte) error {
	if t, ok := record.ParseZonedTime(string(text)); ok {
		m.Time = t
		return nil
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, string(text), time.Local); err == nil {
			m.Time = t
			return nil
		}
	}
	var ago rules.Duration
	if ago.UnmarshalText(text) != nil || ago < 0 {
		return fmt.Errorf("%q is not a time: write 2030-11-11T12:00:00+08:00, 2030-11-11, or how long ago, such as 15m or 7d", text)
	}
	m.Time = time.Now().Add(-time.Duration(ago))
	return nil
}
