package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// The pause before a new dial doubles from firstRedial to lastRedial, which bounds how long a console that is back goes unseen.
	firstRedial = 50 * time.Millisecond
	lastRedial  = 2 * time.Second
	dialTimeout = 5 * time.Second
	// Both sides speak each second, so a connection that is silent for maxSilence is dead.
	maxSilence  = 10 * time.Second
	leaveWithin = 3 * time.Second // how long a clean stop waits for the console
)

var (
	errLeft         = errors.New("the instance has left")
	errTokenRefused = errors.New("this instance's token is refused, so it keeps its rules and needs a restart with a new token")
)

// keepUplink stays connected to the console until a session has delivered the
// last counts, or one that began after leaving was closed has failed to.
func (a *Agent) keepUplink(ctx context.Context, leaving <-chan struct{}) {
	for pause := firstRedial; ; pause = min(2*pause, lastRedial) {
		lastTry := closed(leaving)
		began := time.Now()
		err := a.session(ctx, leaving)
		wake(a.triedConsole)
		if errors.Is(err, errLeft) || lastTry || ctx.Err() != nil {
			return
		}
		a.shutOut.Store(errors.Is(err, errTokenRefused))
		a.setProblem(problemUplink, fmt.Errorf("no link to the console at %s: %w", a.cfg.Console, err))
		if time.Since(began) > lastRedial {
			pause = firstRedial
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): // so that a fleet does not return as one
		case <-leaving:
		}
	}
}

// uplink is one connection to the console.
type uplink struct {
	*Agent
	conn   *websocket.Conn
	status wire.Status // as last sent
	sent   uint64      // the last report sent on this connection
	heard  chan struct{}
	// unanswered counts the messages that the console has yet to answer.
	unanswered atomic.Int32
}

func (a *Agent) session(ctx context.Context, leaving <-chan struct{}) error {
	conn, err := a.dial(ctx, wire.UplinkPath(a.cfg.App))
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(wire.MaxMessage)

	u := &uplink{Agent: a, conn: conn, status: a.statusToSend(), heard: make(chan struct{}, 1)}
	if err := u.send(ctx, wire.Up{Hello: &a.hello, Status: &u.status}); err != nil {
		return err
	}
	first, err := u.receive(ctx)
	if err != nil {
		return err
	}
	if err := u.welcome(ctx, first); err != nil {
		return err
	}
	a.shutOut.Store(false)
	a.metConsole.Store(true)
	a.noteCounted(first.Peers)
	a.connected.Store(true)
	wake(a.triedConsole)
	defer a.connected.Store(false)
	defer a.cfg.Engine.LeaveToClients(wire.CutOff{}, a.cfg.Kind) // no word would come of their return
	a.setProblem(problemUplink, nil)
	a.log.Info("connected to the console", "console", a.cfg.Console, "instance", a.hello.ID)

	group, connCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return u.listen(connCtx) })
	err = u.talk(connCtx, leaving)
	_ = conn.CloseNow()
	lost := group.Wait()
	if errors.Is(err, context.Canceled) { // it was listen that failed first
		return lost
	}
	return err
}

func (a *Agent) statusToSend() wire.Status { return a.Status().Cut() }

func (a *Agent) dial(ctx context.Context, path string) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + a.cfg.Token}}}
	options.HTTPHeader.Set(wire.InstanceHeader, url.QueryEscape(a.hello.ID))
	conn, answer, err := websocket.Dial(ctx, a.cfg.Console+path, options) //nolint:bodyclose // Dial closes it
	if err == nil || answer == nil || answer.Body == nil {
		return conn, err
	}
	var problem struct{ Detail string }
	_ = json.NewDecoder(answer.Body).Decode(&problem) // a proxy's error page has no detail
	err = fmt.Errorf("it answered %s: %s", answer.Status, cmp.Or(problem.Detail, "check the address and the token"))
	if answer.StatusCode == http.StatusUnauthorized {
		return nil, fmt.Errorf("%w; %w", err, errTokenRefused)
	}
	return nil, err
}

func (u *uplink) welcome(ctx context.Context, first wire.Down) error {
	if first.Welcome == nil {
		return errors.New("its first message is no welcome")
	}
	key, err := wire.ParseKey(first.Welcome.Key)
	if err != nil {
		return err
	}
	u.learnClock(first.Welcome.Clock)
	u.learnKey(key, first.Welcome.Handovers)
	u.take(first)
	if first.Welcome.Seq == 0 && u.state().key.Equal(key) {
		if err := u.startUnreleased(); err != nil {
			return err
		}
	}
	live := u.state().live
	aheadOfConsole := live != nil && live.key.Equal(key) && live.seq > first.Welcome.Seq
	if aheadOfConsole {
		return u.send(ctx, wire.Up{Envelope: live.sealed})
	}
	return nil
}

func (u *uplink) listen(ctx context.Context) error {
	for {
		down, err := u.receive(ctx)
		if err != nil {
			return err
		}
		u.take(down)
		wake(u.heard)
	}
}

func (u *uplink) take(down wire.Down) {
	u.cfg.Engine.TakeBans(down.Bans, engine.Now())
	// With a rule file, the console only watches.
	if len(down.Envelope) > 0 && u.cfg.RuleFile == "" {
		u.apply(fromConsole, down.Envelope)
	}
	if len(down.Envelope) == 0 { // a release comes unasked
		u.unanswered.Add(-1)
	}
	u.backlog.ack(down.Ack)
	if down.Peers > 0 {
		u.cfg.Engine.LeaveToClients(down.CutOff, u.cfg.Kind)
		u.cfg.Engine.SetPeers(down.Peers)
	}
}

// talk speaks each second and at each change, until the connection ends. A change waits for the answer to
// the last message, or a run of releases would queue one each, with the counts behind them all.
func (u *uplink) talk(ctx context.Context, leaving <-chan struct{}) error {
	due, changed := u.backlog.len() > 0, true
	for {
		if changed && u.unanswered.Load() <= 0 {
			due = due || !reflect.DeepEqual(u.statusToSend(), u.status)
			changed = false
		}
		if due {
			if err := u.flush(ctx); err != nil {
				return err
			}
			due = false
		}
		var banBegan <-chan struct{}
		if u.unanswered.Load() <= 0 { // so that a wave of bans goes in few messages
			banBegan = u.cfg.Engine.BanBegan()
		}
		select {
		case <-u.counted:
			due = true
		case <-banBegan:
			due = true
		case <-u.changed:
			changed = true
		case <-u.heard:
		case <-leaving:
			return u.leave(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// flush sends at least one message, and every report that this connection has not carried.
func (u *uplink) flush(ctx context.Context) error {
	for more := true; more; {
		var up wire.Up
		if status := u.statusToSend(); !reflect.DeepEqual(status, u.status) {
			u.status = status
			up.Status = &status
		}
		up.Bans, up.WantsBans = u.cfg.Engine.UnsentBans(wire.BansPerMessage), u.cfg.Engine.HasBans()
		up.Reports, more = u.backlog.after(u.sent)
		if len(up.Reports) > 0 {
			u.sent = up.Reports[len(up.Reports)-1].N
		}
		if err := u.send(ctx, up); err != nil {
			return err
		}
	}
	return nil
}

// leave says goodbye only once the console has stored every count.
func (u *uplink) leave(ctx context.Context) error {
	if err := u.flush(ctx); err != nil {
		return err
	}
	for u.backlog.len() > 0 {
		select {
		case <-u.heard:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := u.send(ctx, wire.Up{Leaving: true}); err != nil {
		return err
	}
	_ = u.conn.Close(websocket.StatusNormalClosure, "") // the console may hang up first
	return errLeft
}

func (u *uplink) send(ctx context.Context, up wire.Up) error {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	u.unanswered.Add(1)
	up.Clock = time.Now().UnixMilli()
	return wsjson.Write(ctx, u.conn, up)
}

func (u *uplink) receive(ctx context.Context) (down wire.Down, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	err = wsjson.Read(ctx, u.conn, &down)
	return down, err
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
