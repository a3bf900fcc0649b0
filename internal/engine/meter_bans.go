package engine

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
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

// CountOfBan is how the log of usage names the count that a ban is on.
func CountOfBan(b wire.Ban) (id wire.CountID) {
	name, _ := parseCountName(b.Count) // instances pass over a ban whose name is malformed
	copy(id[1:], name[:])
	return id
}

// KeepOf is how long a spending can matter under a valid limit.
func KeepOf(l *rules.Limit) time.Duration { return meterOf(l).Keep() }
