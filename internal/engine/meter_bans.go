package engine

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// meterOf is NewMeter for a limit of any scope, on which a count's name does not depend.
func meterOf(l *rules.Limit) *Meter {
	shared := *l
	shared.Scope = rules.Cluster
	return NewMeter(&shared)
}

// CountName is how bans name a key's count under a valid limit, if the key alone says which count that is.
func CountName(l *rules.Limit, key string) (name string, isKnown bool) {
	m := meterOf(l)
	if len(m.Count(key, nil)) == 0 {
		return "", false
	}
	return m.call.countName(m.rule, m.in).String(), true
}

// KeepOf is how long a spending can matter under a valid limit.
func KeepOf(l *rules.Limit) time.Duration { return meterOf(l).Keep() }
