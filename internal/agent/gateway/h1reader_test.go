package gateway

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// It is not parallel, as guesses is shared.
func TestRequestsAfterALongOneArriveWhole(t *testing.T) {
	g := start(t, Options{}, routeTo("http://"+backend(t, echo)))
	post := func(body string) string {
		return fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
	long := strings.Repeat("long", 4000)
	w := dial(t, g.addr)
	for _, together := range [][]string{
		{long}, {long}, {""}, {long}, {long, "short", long}, {strings.Repeat("x", maxHeld), long}, {strings.Repeat("y", 3*maxHeld)}, {long},
	} {
		var text string
		for _, body := range together {
			text += post(body)
		}
		w.send(text)
		for _, body := range together {
			equal(t, "the body", w.reply().seen(t).Body, body)
		}
	}
	w.send("GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\nleft unread")
	w.reply().expect(t, 200, "")
	_ = w.Close()
	g.stop()
	equal(t, "large buffers that were not given back", guesses.Load(), 0)
}

func TestABodyIsSentAgainIntactThoughTheNextRequestHasCome(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	arrived, nextSent := make(chan struct{}), make(chan struct{})
	g := start(t, Options{}, routeTo("http://"+backend(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			close(arrived)
			<-nextSent
			panic(http.ErrAbortHandler)
		}
		echo(w, r)
	})))
	const head = "PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\n"
	w := dial(t, g.addr)
	w.send(head + "first")
	await(t, "the first try", arrived)
	w.send(head + "later")
	close(nextSent)
	equal(t, "the first body", w.reply().seen(t).Body, "first")
	equal(t, "the second body", w.reply().seen(t).Body, "later")
}
