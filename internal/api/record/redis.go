package record

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// sameMoment is less than a Redis's mark takes to settle, so an instance that fell silent cannot speak for an old one.
	sameMoment = 3 * time.Second
	// namedRedises keeps the text short when every instance has a Redis of its own.
	namedRedises = 4
	noRedis      = "none"
)

// RedisMismatch lists the Redis servers of one app's instances, each with the number that use it, if there is
// more than one: a cluster limit then passes its total on each. Those with no Redis are listed as "none". Otherwise it is "".
func RedisMismatch(instances []Instance) string {
	var latest time.Time
	for _, i := range instances {
		if i.LastSeen.After(latest) {
			latest = i.LastSeen
		}
	}
	users, addresses := map[string]int{}, map[string]string{}
	for _, i := range instances {
		redis := i.redis()
		if i.Presence == Live && latest.Sub(i.LastSeen) < sameMoment && redis.Mark != "" {
			users[redis.Mark]++
			addresses[redis.Mark] = redis.Address
		}
	}
	if len(users) < 2 {
		return ""
	}
	var groups []string
	for mark, n := range users {
		groups = append(groups, fmt.Sprintf("%s (%d)", addresses[mark], n))
	}
	slices.Sort(groups)
	if len(groups) > namedRedises {
		groups = append(groups[:namedRedises], "…")
	}
	return strings.Join(groups, ", ")
}

func (i Instance) redis() wire.RedisInUse {
	splits := slices.ContainsFunc(i.Rules, func(r wire.RuleState) bool { return r.State == wire.StateSplit })
	if splits && i.Kind != SentinelKind {
		return wire.RedisInUse{Mark: noRedis, Address: noRedis}
	}
	return i.Redis
}

// RedisWarning words a RedisMismatch.
func RedisWarning(mismatch string) string {
	return "instances use different Redis servers, so a cluster limit passes its total on each: " + mismatch
}
