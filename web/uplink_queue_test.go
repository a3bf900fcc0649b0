package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestMessagesThatHaveWaitedAreStoredAsOneAndEachIsAnswered(t *testing.T) {
	queue, handled := newUpQueue(), make(chan wire.Up, 3)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		withSocket(w, r, func(conn *websocket.Conn) (err error) {
			go queue.fill(r.Context(), conn)
			for len(queue.waiting) < 2 && r.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			for err == nil {
				err = queue.answerWaiting(r.Context(), conn, func(_ context.Context, up wire.Up) (wire.Down, error) {
					handled <- up
					return wire.Down{Ack: up.Reports[len(up.Reports)-1].N}, nil
				})
			}
			return err
		})
	}))
	defer server.Close()
	conn, _, err := websocket.Dial(t.Context(), server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()

	status, last := &wire.Status{Version: 7}, wire.Up{Reports: []wire.Report{{N: 3}}}
	for _, up := range []wire.Up{{Reports: []wire.Report{{N: 1}}}, {Reports: []wire.Report{{N: 2}}, Status: status}, last} {
		if err := wsjson.Write(t.Context(), conn, up); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range []uint64{0, 2, 3} {
		var down wire.Down
		if err := wsjson.Read(t.Context(), conn, &down); err != nil || down.Ack != want {
			t.Fatalf("got %+v, %v; want the receipt of %d", down, err, want)
		}
	}
	for _, want := range []wire.Up{{Reports: []wire.Report{{N: 1}, {N: 2}}, Status: status}, last} {
		if got := <-handled; !reflect.DeepEqual(got, want) {
			t.Errorf("handled %+v, want %+v", got, want)
		}
	}
}
