package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func (g *testGateway) upload(client *http.Client, target string, size int64) reply {
	req := g.request("POST", target, io.LimitReader(zeros{}, size))
	req.ContentLength = size
	return do(client, req)
}

func TestAnUploadThatTheUpstreamStopsReadingTimesOut(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/accepted" {
				answerEarly(w, "0")
			}
			if r.Method == http.MethodPost {
				<-t.Context().Done()
			}
		}), "timeout: 1s", "idleTimeout: 1h")+oneAtATime)
		for _, target := range []string{"/", "/accepted"} {
			g.upload(p.client, target, 30<<20).expect(t, 504, "upstream")
			g.get("/").expect(t, 200, "")
		}
	})
}

// answerEarly says 202 with a body of that many bytes, or of no stated length.
func answerEarly(w http.ResponseWriter, length string) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	if length != "" {
		w.Header().Set("Content-Length", length)
	}
	w.WriteHeader(http.StatusAccepted)
	flush(w, map[string]string{"2": "ok"}[length])
}

func TestABodyThatIsAcceptedEarlyArrivesWhole(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		received := make(chan int64, 1)
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			answerEarly(w, r.URL.RawQuery)
			time.Sleep(50 * time.Millisecond)
			n, _ := io.Copy(io.Discard, r.Body)
			received <- n
		})))
		for _, length := range []string{"0", "2", ""} {
			for _, size := range []int64{maxHeld, 2 << 20, 16 << 20} {
				g.upload(p.client, "/?"+length, size).expect(t, 202, "")
				equal(t, "bytes received", await(t, "the body", received), size)
			}
		}
	})
}

func TestAChunkedAnswerEndsOnlyAfterTheBodyThatItAccepted(t *testing.T) {
	t.Parallel()
	const size = 16 << 20
	received := make(chan int64, 1)
	g := start(t, Options{}, routeTo(rawBackend(t, func(w *wire) {
		w.head()
		w.send("HTTP/1.1 202 Accepted\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
		n, _ := io.CopyN(io.Discard, w.in, size)
		received <- n
	})))
	g.upload(newClient(t, new(http.Transport)), "/", size).expect(t, 202, "ok")
	equal(t, "bytes received", await(t, "the body", received), size)
}

func TestAnAnswerDoesNotWaitForABodyThatIsNotWanted(t *testing.T) {
	t.Parallel()
	const post = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n"
	g := start(t, Options{ClientTimeout: time.Hour}, routeTo(cannedBackend(t, emptyOK)))
	g.ask(post+"\r\n"+strings.Repeat("x", 100)).expect(t, 200, "")
	g.apply(routeTo(rawBackend(t, func(w *wire) {
		w.head()
		w.send(emptyOK)
		<-t.Context().Done()
	})))
	g.ask(post+"Expect: 100-continue\r\n\r\n").expect(t, 200, "")
}
