package uplink

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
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

// errNewKey ends a connection, as an instance hears of keys in the welcome to its next.
var errNewKey = errors.New("the signing key has been replaced")

// Conn is the console's end of one instance's uplink. Greet comes first; after it,
// one goroutine may call Handle while another calls NextEnvelope.
type Conn struct {
	service  *Service
	app      record.App
	boot     store.Boot
	instance string
	status   wire.Status
	storedAs string         // the text that status was last seen to have in the database, if it has been
	offset   *time.Duration // of the instance's clock
	sentSeq  int64
	key      string // that the welcome named
	tokenID  int64
	sentBans int64 // the seq of the last
}

// Close ends the connection.
func (c *Conn) Close() { c.service.feed.unfollow(c.app.ID) }

// Greet answers an instance's first message.
func (c *Conn) Greet(ctx context.Context, up wire.Up) (wire.Down, error) {
	h := up.Hello
	if h == nil || up.Status == nil || h.ID == "" || h.Boot == "" ||
		max(len(h.ID), len(h.Boot), len(h.Run), len(h.Kind), len(h.Host), len(h.Address)) > maxHelloField {
		return wire.Down{}, fault.New(fault.Malformed, "the first message needs a status and a hello, with fields of at most %d bytes", maxHelloField)
	}
	c.boot, c.instance, c.status, c.sentSeq = store.Boot{AppID: c.app.ID, ID: h.Boot}, h.ID, storable(*up.Status), up.Status.Seq
	if err := c.service.store.Greet(ctx, c.app.ID, *h, c.status); err != nil {
		return wire.Down{}, err
	}
	if err := c.service.store.NoteToken(ctx, c.boot, c.tokenID); err != nil {
		return wire.Down{}, err
	}
	welcome, err := c.service.control.Welcome(ctx)
	if err != nil {
		return wire.Down{}, err
	}
	c.key = welcome.Key
	if len(welcome.Handovers) > 0 && c.status.Key != c.key {
		c.sentSeq = 0 // it may have the live release, but under an old key
	}
	// Read again now that we follow the feed, or a release could fall between the two.
	app, err := c.service.store.App(ctx, c.app.Name)
	if err != nil {
		return wire.Down{}, err
	}
	if err := c.service.catchUp(ctx, app.ID, app.Seq); err != nil {
		return wire.Down{}, err
	}
	welcome.Seq = app.Seq
	if seq := c.status.Seq; 0 < seq && seq < app.Seq {
		// The instance may hold a lost release that a newer one has overtaken, and offers it only if we seem behind.
		before, lost, err := c.service.store.Lost(ctx, app.ID, seq)
		if err != nil {
			return wire.Down{}, err
		}
		if lost {
			welcome.Seq = before.Seq
		}
	}
	down, err := c.Handle(ctx, up)
	welcome.Clock = time.Now().UnixMilli()
	down.Welcome = &welcome
	return down, err
}

// Handle stores what an instance sent and returns the answer. After an error the
// connection must close, so that the instance sends its reports again.
func (c *Conn) Handle(ctx context.Context, up wire.Up) (wire.Down, error) {
	if c.key != c.service.control.PublicKey() {
		return wire.Down{}, errNewKey
	}
	skew := c.clockSkew(up.Clock)
	if up.Status != nil && !reflect.DeepEqual(storable(*up.Status), c.status) {
		c.status, c.storedAs = storable(*up.Status), ""
		if err := c.service.store.SetStatus(ctx, c.boot, c.status); err != nil {
			return wire.Down{}, err
		}
	}
	if len(up.Envelope) > 0 {
		if err := c.recover(ctx, up.Envelope); err != nil {
			return wire.Down{}, err
		}
	}
	ahead := skew * time.Second.Milliseconds()
	if err := c.storeBans(ctx, up.Bans, ahead); err != nil {
		return wire.Down{}, err
	}
	receipt, err := c.service.traffic.Submit(ctx, traffic.Batch{
		Boot: c.boot, Instance: c.instance, Reports: up.Reports, ClockSkew: skew, Stopped: up.Leaving,
		Degraded: slices.ContainsFunc(c.status.Rules, func(r wire.RuleState) bool { return r.State == wire.StateDegraded }),
	})
	if err != nil {
		return wire.Down{}, err
	}
	if err := c.keepStatus(ctx, receipt.Status); err != nil {
		return wire.Down{}, err
	}
	bans, err := c.bansToSend(ctx, &up, receipt.LastBan, ahead)
	return wire.Down{Ack: receipt.Acked, Peers: receipt.Peers, CutOff: receipt.CutOff, Bans: bans}, err
}

// keepStatus stores ours again if a restore, or a late write by this instance's last connection, has put an older one in its place.
func (c *Conn) keepStatus(ctx context.Context, stored string) error {
	if stored == c.storedAs {
		return nil
	}
	var status wire.Status
	if json.Unmarshal([]byte(stored), &status) == nil && reflect.DeepEqual(status, c.status) {
		c.storedAs = stored
		return nil
	}
	return c.service.store.SetStatus(ctx, c.boot, c.status)
}

// storable replaces NUL, which PostgreSQL refuses, in the parts of a status that can
// quote a request or Nacos. Otherwise one such name would keep the connection from ever opening.
func storable(status wire.Status) wire.Status {
	clean := func(text string) string { return strings.ReplaceAll(text, "\x00", "\uFFFD") }
	status.Error, status.Rules = clean(status.Error), slices.Clone(status.Rules)
	status.CanaryError = clean(status.CanaryError)
	status.Key, status.Trust = clean(status.Key), clean(status.Trust)
	if len(status.Labels) == 0 || status.Labels.Check() != nil { // an instance of ours does not start with such
		status.Labels = nil
	}
	for i := range status.Rules {
		status.Rules[i].Resource = clean(status.Rules[i].Resource)
	}
	return status
}

// clockSkew gives the seconds by which the instance's clock is ahead. Delay only
// ever makes it look behind, so the estimate falls only once it is clearly wrong.
func (c *Conn) clockSkew(clockMillis int64) int64 {
	if clockMillis == 0 {
		return 0
	}
	seen := time.Until(time.UnixMilli(clockMillis))
	if c.offset == nil || seen > *c.offset || seen < *c.offset-time.Minute {
		c.offset = &seen
	}
	if c.offset.Abs() < minClockSkew {
		return 0
	}
	return int64(c.offset.Round(time.Second).Seconds())
}

func (c *Conn) recover(ctx context.Context, envelope []byte) error {
	err := c.service.control.RecoverSealed(ctx, c.app, envelope, control.HeldBy(record.HeldByInstance, c.instance))
	if store.Unreachable(err) || store.Unwritable(err) {
		return err // the instance offers it again on its next connection
	}
	if err != nil {
		slog.Warn("an instance runs a release that this console cannot adopt", "app", c.app.Name, "instance", c.instance, "error", err)
	}
	return nil
}

// NextEnvelope waits for a release that the instance has not been sent.
func (c *Conn) NextEnvelope(ctx context.Context) ([]byte, error) {
	for {
		t := c.service.feed.peek(c.app.ID)
		if c.key != "" && c.key != c.service.control.PublicKey() {
			return nil, errNewKey
		}
		if t.live.Envelope != nil && t.live.Signer == c.service.control.PublicKey() && t.live.Seq != c.sentSeq {
			c.sentSeq = t.live.Seq
			return t.live.Envelope, nil
		}
		select {
		case <-t.replaced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
