package poller

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/semaphore"
)

// replyBudget bounds the replies that all polls hold at once, which take some eight times
// their size once parsed. After a console's restart, every instance has a long one waiting.
const replyBudget = maxReply + maxReplyLines*lineCharge + 4<<20

// lineCharge is added for each line of metrics, whose counts take up to 500 bytes however short it is.
const lineCharge = 64

// errNoRoom ends a poll early. Nothing is lost: the next one asks for the same seconds.
var errNoRoom = errors.New("the console holds too many replies at once")

// A share is what one poll has taken of the budget. It never waits, as polls that each held
// half a reply would wait for each other.
type share struct {
	budget *semaphore.Weighted
	taken  int64
	short  bool // it was refused more
}

type shareKey struct{}

func (s *share) in(ctx context.Context) context.Context { return context.WithValue(ctx, shareKey{}, s) }

func (s *share) giveBack() { s.budget.Release(s.taken) }

// Write takes room for a part of a reply.
func (s *share) Write(part []byte) (int, error) {
	if err := s.take(int64(len(part))); err != nil {
		return 0, err
	}
	return len(part), nil
}

func (s *share) take(bytes int64) error {
	if !s.budget.TryAcquire(bytes) {
		s.short = true
		return errNoRoom
	}
	s.taken += bytes
	return nil
}

// chargeLines counts lines of metrics against the share of ctx's poll. Those past maxReplyLines are never parsed.
func chargeLines(ctx context.Context, lines int) error {
	if s, ok := ctx.Value(shareKey{}).(*share); ok {
		return s.take(int64(min(lines, maxReplyLines)) * lineCharge)
	}
	return nil
}

// charged counts what is read from reply against the share of ctx's poll.
func charged(ctx context.Context, reply io.Reader) io.Reader {
	if s, ok := ctx.Value(shareKey{}).(*share); ok {
		return io.TeeReader(reply, s)
	}
	return reply
}
