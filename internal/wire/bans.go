package wire

import "time"

// MaxBans is how many bans an app can have at one time, on an instance and in the console.
const MaxBans = 100_000

// BansPerMessage keeps a message well within MaxValues.
const BansPerMessage = 10_000

// Ban is the latest word on one count of a limit. Of two, the one with the later Since holds. Times are in Unix ms.
type Ban struct {
	Rule  string `json:"rule"`          // the limit's identity
	Count string `json:"count"`         // a hash that names the count on every instance
	Key   string `json:"key,omitempty"` // as it may be shown; only on the way up
	Since int64  `json:"since"`
	Until int64  `json:"until"`
	// Lifted says that the ban was lifted at Since. That is remembered until it would have ended.
	Lifted bool `json:"lifted,omitempty"`
}

// Shifted returns the ban as a clock that is ahead by so many ms has it.
func (b Ban) Shifted(ms int64) Ban {
	b.Since += ms
	b.Until += ms
	return b
}

// End is when the ban ends under a limit whose bans now last no longer than length.
func (b Ban) End(length time.Duration) time.Time {
	return time.UnixMilli(min(b.Until, b.Since+length.Milliseconds()))
}
