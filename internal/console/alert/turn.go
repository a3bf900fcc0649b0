package alert

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store"
)

const (
	// A message that has failed this often, and is then refused for what it says, is dropped.
	contentTries = 5
	// The end of an incident waits for its start until that has failed this often.
	startTries = 3
)

// A turn is one channel's time at sending. Messages go out in order while they are taken.
// When one is not, and the channel is not plainly at fault, the others get their chance.
type turn struct {
	*Service
	store.Attempt
	channel store.Endpoint
	ends    time.Time
	tried   map[int64]bool
}

func (s *Service) takeTurn(ctx context.Context, channel store.Endpoint) error {
	waiting, err := s.store.Messages(ctx, channel.ID, messagesATurn)
	if err != nil {
		return err
	}
	t := turn{Service: s, channel: channel, ends: time.Now().Add(turnLength), tried: map[int64]bool{}}
	failed := t.send(ctx, waiting)
	t.InOrder = len(t.Sent) > 0
	// After a first failure they wait, as a hiccup should not change their order.
	if failed != nil && failed.blame != onChannel && (failed.blame == onContent || t.Setbacks[0].Failures > 1) {
		others, err := s.store.Overtakers(ctx, channel.ID, startTries, messagesATurn)
		if err != nil {
			return err
		}
		t.send(ctx, slices.DeleteFunc(others, func(m store.Message) bool { return t.tried[m.ID] }))
	}
	return s.store.ReleaseEndpoint(ctx, channel.ID, t.Attempt)
}

// send posts messages until one fails: to a chat in one post, to a webhook one by one.
func (t *turn) send(ctx context.Context, waiting []store.Message) *failure {
	rest := services[t.channel.Kind].rest
	for len(waiting) > 0 {
		n, failed := t.post(ctx, t.channel, waiting)
		posted := waiting[:n]
		waiting = waiting[n:]
		t.Rest += rest
		for _, m := range posted {
			t.tried[m.ID] = true
		}
		if failed != nil {
			t.setBack(posted, failed)
			return failed
		}
		for _, m := range posted {
			t.Sent = append(t.Sent, m.ID)
		}
		if rest > 0 || time.Now().After(t.ends) {
			break
		}
	}
	return nil
}

func (t *turn) setBack(posted []store.Message, failed *failure) {
	slog.Warn("cannot send an alert", "channel", t.channel.Name, "error", failed.why)
	t.Failure = failed.why
	if failed.blame == onChannel {
		t.Rest = min(max(t.Rest, backoff(t.channel.Failures), failed.retryAfter), longestRest)
		return
	}
	t.Rest = max(t.Rest, time.Second)
	for _, m := range posted {
		wait := backoff(m.Failures)
		m.Failures++
		if failed.blame == onContent && len(posted) == 1 {
			m.Brevity++
			if m.Failures >= contentTries && m.Brevity > headingOnly {
				slog.Warn("gave up on an alert message that is refused for its content", "channel", t.channel.Name, "event", m.Event.ID)
				t.GivenUp = append(t.GivenUp, m.ID)
			}
		}
		t.Setbacks = append(t.Setbacks, store.Setback{Message: m, Wait: wait})
	}
}

// backoff doubles from a second with each failure so far.
func backoff(failures int) time.Duration { return min(time.Second<<min(failures, 16), longestRest) }
