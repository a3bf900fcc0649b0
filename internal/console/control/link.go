package control

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	maxHelloField = 255
	// A smaller difference is as likely a slow message as a wrong clock.
	minClockSkew = 3 * time.Second
)

// Link is the console's end of one instance's uplink. Greet comes first; after it,
// one goroutine may call Handle while another calls NextEnvelope.
type Link struct {
	s        *Service
	app      record.App
	boot     store.Boot
	instance string
	status   wire.Status
	offset   *time.Duration // of the instance's clock
	sentSeq  int64
}

// Attach admits an instance of an app. The bootstrap token serves only on the
// console's own host, where it also creates the app, so instances can start first.
func (s *Service) Attach(ctx context.Context, actor record.Actor, name string, local bool) (*Link, error) {
	switch {
	case actor.Bootstrap && !local:
		return nil, fault.New(fault.Forbidden, "an instance may use the bootstrap token from loopback only; issue an instance token for app %q", name)
	case !actor.Bootstrap && actor.InstanceOf != name:
		return nil, fault.New(fault.Forbidden, "this is not an instance token of app %q", name)
	}
	if err := CheckAppName(name); err != nil {
		return nil, err
	}
	app, err := s.store.EnsureApp(ctx, name)
	if err != nil {
		return nil, err
	}
	s.feed.follow(app.ID)
	return &Link{s: s, app: app}, nil
}

// Close ends the link.
func (l *Link) Close() { l.s.feed.unfollow(l.app.ID) }

// Greet answers an instance's first message.
func (l *Link) Greet(ctx context.Context, up wire.Up) (wire.Down, error) {
	h := up.Hello
	if h == nil || up.Status == nil || h.ID == "" || h.Boot == "" || max(len(h.ID), len(h.Boot), len(h.Kind), len(h.Host), len(h.Address)) > maxHelloField {
		return wire.Down{}, fault.New(fault.Malformed, "the first message needs a status and a hello, with fields of at most %d bytes", maxHelloField)
	}
	l.boot, l.instance, l.status, l.sentSeq = store.Boot{AppID: l.app.ID, ID: h.Boot}, h.ID, storable(*up.Status), up.Status.Seq
	if err := l.s.store.Greet(ctx, l.app.ID, *h, l.status); err != nil {
		return wire.Down{}, err
	}
	// Read again now that we follow the feed, or a release could fall between the two.
	app, err := l.s.store.App(ctx, l.app.Name)
	if err != nil {
		return wire.Down{}, err
	}
	if err := l.s.catchUp(ctx, app.ID, app.Seq); err != nil {
		return wire.Down{}, err
	}
	welcome := wire.Welcome{Key: l.s.PublicKey(), Seq: app.Seq}
	if seq := l.status.Seq; 0 < seq && seq < app.Seq {
		// The instance may hold a lost release that a newer one has overtaken, and offers it only if we seem behind.
		before, lost, err := l.s.store.Lost(ctx, app.ID, seq)
		if err != nil {
			return wire.Down{}, err
		}
		if lost {
			welcome.Seq = before.Seq
		}
	}
	down, err := l.Handle(ctx, up)
	welcome.Clock = time.Now().UnixMilli()
	down.Welcome = &welcome
	return down, err
}

// Handle stores what an instance sent and returns the answer. After an error the
// link must close, so that the instance sends its reports again.
func (l *Link) Handle(ctx context.Context, up wire.Up) (wire.Down, error) {
	skew := l.clockSkew(up.Clock)
	if up.Status != nil && !reflect.DeepEqual(storable(*up.Status), l.status) {
		l.status = storable(*up.Status)
		if err := l.s.store.SetStatus(ctx, l.boot, l.status); err != nil {
			return wire.Down{}, err
		}
	}
	if len(up.Envelope) > 0 {
		if err := l.recover(ctx, up.Envelope); err != nil {
			return wire.Down{}, err
		}
	}
	receipt, err := l.s.traffic.Submit(ctx, traffic.Batch{
		Boot: l.boot, Instance: l.instance, Reports: up.Reports, ClockSkew: skew, Stopped: up.Leaving,
		Degraded: slices.ContainsFunc(l.status.Rules, func(r wire.RuleState) bool { return r.State == wire.StateDegraded }),
	})
	// A restore, or a late write by this instance's last link, can put an older status in place of ours.
	if err == nil && !reflect.DeepEqual(receipt.Status, l.status) {
		err = l.s.store.SetStatus(ctx, l.boot, l.status)
	}
	return wire.Down{Ack: receipt.Acked, Peers: receipt.Peers}, err
}

// storable replaces NUL, which PostgreSQL refuses, in the parts of a status that can
// quote a request or Nacos. Otherwise one such name would keep the link from ever opening.
func storable(status wire.Status) wire.Status {
	clean := strings.NewReplacer("\x00", "\uFFFD").Replace
	status.Error, status.Rules = clean(status.Error), slices.Clone(status.Rules)
	for i := range status.Rules {
		status.Rules[i].Resource = clean(status.Rules[i].Resource)
	}
	return status
}

// clockSkew gives the seconds by which the instance's clock is ahead. Delay only
// ever makes it look behind, so the estimate falls only once it is clearly wrong.
func (l *Link) clockSkew(clockMillis int64) int64 {
	if clockMillis == 0 {
		return 0
	}
	seen := time.Until(time.UnixMilli(clockMillis))
	if l.offset == nil || seen > *l.offset || seen < *l.offset-time.Minute {
		l.offset = &seen
	}
	if l.offset.Abs() < minClockSkew {
		return 0
	}
	return int64(l.offset.Round(time.Second).Seconds())
}

func (l *Link) recover(ctx context.Context, envelope []byte) error {
	err := l.s.adoptSealed(ctx, l.app, envelope, heldBy(record.HeldByInstance, l.instance))
	if store.Unreachable(err) || store.Unwritable(err) {
		return err // the instance offers it again on its next link
	}
	if err != nil {
		slog.Warn("an instance runs a release that this console cannot adopt", "app", l.app.Name, "instance", l.instance, "error", err)
	}
	return nil
}

// NextEnvelope waits for a release that the instance has not been sent.
func (l *Link) NextEnvelope(ctx context.Context) ([]byte, error) {
	for {
		t := l.s.feed.peek(l.app.ID)
		if t.live.Envelope != nil && t.live.Seq != l.sentSeq {
			l.sentSeq = t.live.Seq
			return t.live.Envelope, nil
		}
		select {
		case <-t.replaced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
