package web

import (
	"context"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// readAhead is how many of an instance's messages may wait while an earlier one is being stored.
const readAhead = 2

// An upQueue holds the messages that an instance has sent meanwhile, so that they are stored as one.
// Stored one by one, they would fall ever further behind once storing a message took over a second.
type upQueue struct {
	waiting  chan wire.Up
	answered chan struct{} // a message with more than counts has been
	ended    error         // why waiting is closed
}

func newUpQueue() *upQueue {
	return &upQueue{waiting: make(chan wire.Up, readAhead), answered: make(chan struct{}, 1)}
}

// fill reads until the connection or ctx ends. It reads nothing past a message with more than counts until that is answered.
func (q *upQueue) fill(ctx context.Context, conn *websocket.Conn) {
	defer close(q.waiting)
	for q.ended == nil {
		q.ended = q.readOne(ctx, conn)
	}
}

func (q *upQueue) readOne(ctx context.Context, conn *websocket.Conn) error {
	up, err := readUp(ctx, conn)
	if err != nil {
		return err
	}
	select {
	case q.waiting <- up:
	case <-ctx.Done():
		return ctx.Err()
	}
	if up.OnlyCounts() {
		return nil
	}
	select {
	case <-q.answered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// answerWaiting waits for a message, and handles the last of those that have come with the reports of them all.
func (q *upQueue) answerWaiting(ctx context.Context, conn *websocket.Conn, handle upHandler) error {
	up, open := <-q.waiting
	if !open {
		return q.ended
	}
	later := len(q.waiting)
	for range later {
		reports := up.Reports
		up = <-q.waiting
		up.Reports = append(reports, up.Reports...) // the earlier ones go first
	}
	err := answerUp(ctx, conn, up, func(ctx context.Context, up wire.Up) (wire.Down, error) {
		down, err := handle(ctx, up)
		for ; later > 0 && err == nil; later-- { // an instance counts its answers
			err = wsjson.Write(ctx, conn, wire.Down{})
		}
		return down, err
	})
	if !up.OnlyCounts() {
		q.answered <- struct{}{}
	}
	return err
}
