package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	firstRedial = 50 * time.Millisecond
	lastRedial  = 2 * time.Second
	dialTimeout = 5 * time.Second
	maxSilence  = 10 * time.Second
	leaveWithin = 3 * time.Second // how long a clean stop waits for the console
)

var errLeft = errors.New("the instance has left")

// keepUplink stays connected to the console until a session has delivered the
// last counts, or one that began after leaving was closed has failed to.
func (a *Agent) keepUplink(ctx context.Context, leaving <-chan struct{}) {
	for pause := firstRedial; ; pause = min(2*pause, lastRedial) {
		lastTry, began := closed(leaving), time.Now()
		err := a.session(ctx, leaving)
		if errors.Is(err, errLeft) || lastTry || ctx.Err() != nil {
			return
		}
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

// link is one connection to the console.
type link struct {
	*Agent
	conn   *websocket.Conn
	status wire.Status // as last sent
	sent   uint64      // the last report sent on this connection
	heard  chan struct{}
	// unanswered counts the messages that the console has yet to answer.
	unanswered atomic.Int32
}

func (a *Agent) session(ctx context.Context, leaving <-chan struct{}) error {
	conn, err := a.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(wire.MaxMessage)

	l := &link{Agent: a, conn: conn, status: a.statusToSend(), heard: make(chan struct{}, 1)}
	if err := l.send(ctx, wire.Up{Hello: &a.hello, Status: &l.status}); err != nil {
		return err
	}
	first, err := l.receive(ctx)
	if err != nil {
		return err
	}
	if err := l.welcome(ctx, first); err != nil {
		return err
	}
	a.connected.Store(true)
	defer a.connected.Store(false)
	a.setProblem(problemUplink, nil)
	a.log.Info("connected to the console", "console", a.cfg.Console, "instance", a.hello.ID)

	group, linkCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.listen(linkCtx) })
	err = l.talk(linkCtx, leaving)
	_ = conn.CloseNow()
	if lost := group.Wait(); errors.Is(err, context.Canceled) {
		return lost
	}
	return err
}

func (a *Agent) statusToSend() wire.Status { return a.Status().Cut() }

func (a *Agent) dial(ctx context.Context) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, answer, err := websocket.Dial(ctx, a.cfg.Console+wire.UplinkPath(a.cfg.App), &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		HTTPHeader: http.Header{"Authorization": {"Bearer " + a.cfg.Token}},
	})
	if err == nil || answer == nil || answer.Body == nil {
		return conn, err
	}
	var problem struct{ Detail string }
	_ = json.NewDecoder(answer.Body).Decode(&problem) // a proxy's error page has no detail
	return nil, fmt.Errorf("it answered %s: %s", answer.Status, cmp.Or(problem.Detail, "check the address and the token"))
}

func (l *link) welcome(ctx context.Context, first wire.Down) error {
	if first.Welcome == nil {
		return errors.New("its first message is no welcome")
	}
	key, err := wire.ParseKey(first.Welcome.Key)
	if err != nil {
		return err
	}
	l.learnClock(first.Welcome.Clock)
	l.learnKey(key)
	l.take(first)
	if live := l.state().live; live != nil && live.key.Equal(key) && live.seq > first.Welcome.Seq {
		return l.send(ctx, wire.Up{Envelope: live.sealed})
	}
	return nil
}

func (l *link) listen(ctx context.Context) error {
	for {
		down, err := l.receive(ctx)
		if err != nil {
			return err
		}
		l.take(down)
		wake(l.heard)
	}
}

func (l *link) take(down wire.Down) {
	// With a rule file, the console only watches.
	if len(down.Envelope) > 0 && l.cfg.RuleFile == "" {
		l.apply(fromConsole, down.Envelope)
	}
	if len(down.Envelope) == 0 { // a release comes unasked
		l.unanswered.Add(-1)
	}
	l.backlog.ack(down.Ack)
	if down.Peers > 0 {
		l.cfg.Engine.SetPeers(down.Peers)
	}
}

// talk speaks each second and at each change, until the link ends. A change waits for the answer to
// the last message, or a run of releases would queue one each, with the counts behind them all.
func (l *link) talk(ctx context.Context, leaving <-chan struct{}) error {
	due, changed := l.backlog.len() > 0, true
	for {
		if changed && l.unanswered.Load() <= 0 {
			due = due || !reflect.DeepEqual(l.statusToSend(), l.status)
			changed = false
		}
		if due {
			if err := l.flush(ctx); err != nil {
				return err
			}
			due = false
		}
		select {
		case <-l.counted:
			due = true
		case <-l.changed:
			changed = true
		case <-l.heard:
		case <-leaving:
			return l.leave(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// flush sends at least one message, and every report that this link has not carried.
func (l *link) flush(ctx context.Context) error {
	for more := true; more; {
		var up wire.Up
		if status := l.statusToSend(); !reflect.DeepEqual(status, l.status) {
			l.status, up.Status = status, &status
		}
		if up.Reports, more = l.backlog.after(l.sent); len(up.Reports) > 0 {
			l.sent = up.Reports[len(up.Reports)-1].N
		}
		if err := l.send(ctx, up); err != nil {
			return err
		}
	}
	return nil
}

// leave says goodbye only once the console has stored every count.
func (l *link) leave(ctx context.Context) error {
	if err := l.flush(ctx); err != nil {
		return err
	}
	for l.backlog.len() > 0 {
		select {
		case <-l.heard:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := l.send(ctx, wire.Up{Leaving: true}); err != nil {
		return err
	}
	_ = l.conn.Close(websocket.StatusNormalClosure, "") // the console may hang up first
	return errLeft
}

func (l *link) send(ctx context.Context, up wire.Up) error {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	l.unanswered.Add(1)
	up.Clock = time.Now().UnixMilli()
	return wsjson.Write(ctx, l.conn, up)
}

func (l *link) receive(ctx context.Context) (down wire.Down, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	err = wsjson.Read(ctx, l.conn, &down)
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
