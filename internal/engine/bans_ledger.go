package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// BansPerPost keeps one exchange with a BanBoard short, as Redis does nothing else meanwhile.
const BansPerPost = 2000

// BanBoard is a Ledger that passes on bans too, so that they hold everywhere with the console away, or with none.
type BanBoard interface {
	// ExchangeBans posts bans, which last no longer than keep. It returns those of all instances after a place, and their last place.
	ExchangeBans(ctx context.Context, own []wire.Ban, keep time.Duration, after int64) (news []wire.Ban, last int64, err error)
}

// banReader is where an instance stands on a BanBoard.
type banReader struct {
	after    int64
	warnedAt int64
}

// shareBans makes one exchange, if some limit bans. What fails is posted with the next.
func (e *Engine) shareBans(l *ledgerState, reader *banReader) {
	board, isBoard := l.Ledger.(BanBoard)
	longest := e.current.Load().longestBan
	if !isBoard || longest == 0 || l.isAway() {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, ledgerTimeout)
	defer cancel()
	own := e.bans.toPost()
	news, last, err := board.ExchangeBans(ctx, own, longest, reader.after)
	now := Now()
	if err != nil {
		if now-reader.warnedAt > int64(warnEvery) && l.ctx.Err() == nil {
			reader.warnedAt = now
			slog.Warn("Redis does not pass on bans, so they travel only through the console", "error", err)
		}
		return
	}
	reader.after = last
	e.bans.takeAll(own, e.bans.settlePosted, now)
	e.bans.takeAll(news, e.bans.settlePosted, now)
}

func (t *banTable) toPost() (bans []wire.Ban) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for id := range t.unposted {
		if len(bans) == BansPerPost {
			break
		}
		bans = append(bans, t.byID[id].onWire(id))
	}
	return bans
}

func (t *banTable) settlePosted(id banID) { delete(t.unposted, id) }
