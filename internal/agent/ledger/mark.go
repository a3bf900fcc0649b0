package ledger

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// markSettles is how long a mark must last to be told. By then every instance on the same data has
	// dropped the one before, so a restart of Redis or a fail-over never shows two marks at once.
	markSettles = 5 * time.Second
	// markLapses is how long a mark stands with no beat to confirm it.
	markLapses = 2500 * time.Millisecond
)

// mark follows the number by which beat.lua tells one Redis's data from another's.
type mark struct {
	address string

	mu          sync.Mutex // guards the rest
	number      int64
	since, last time.Time
}

func newMark(options rueidis.ClientOption) *mark {
	address := options.InitAddress[0]
	if options.SelectDB != 0 {
		address = fmt.Sprintf("%s/%d", address, options.SelectDB)
	}
	return &mark{address: address}
}

func (m *mark) note(number int64, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if number != m.number || now.Sub(m.last) > markLapses {
		m.number = number
		m.since = now
	}
	m.last = now
}

// inUse is zero unless the mark has settled, and still stands.
func (m *mark) inUse(now time.Time) wire.RedisInUse {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last.Sub(m.since) < markSettles || now.Sub(m.last) > markLapses {
		return wire.RedisInUse{}
	}
	return wire.RedisInUse{Mark: strconv.FormatInt(m.number, 36), Address: m.address}
}
