package guard_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/request/streamtest"
)

// readersAhead are rules that have a body read ahead, and refuse none for being slow.
var readersAhead = map[string]string{
	"a method":           noDeletes,
	"a method in shadow": strings.Replace(noDeletes, "key: ip", "key: ip, mode: shadow", 1),
	"a key in shadow":    strings.Replace(perAccount, "missing: skip", "mode: shadow", 1),
}

// firstAnswer sends the start of a POST in HTTP/1.1, from its last header lines on, and no more.
func firstAnswer(t *testing.T, rules, start string, handler http.HandlerFunc) *http.Response {
	t.Helper()
	server := httptest.NewServer(guardtest.New(t, rules).Handler("login", handler))
	defer server.Close()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(3 * request.BodyWithin))
	_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: shop.test\r\n"+start)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

func TestAnEarlyAnswerWaitsForNoBodyAndEndsItsConnection(t *testing.T) {
	t.Parallel()
	const large = "Content-Type: application/json\r\nContent-Length: 1000000\r\n\r\n{"
	const chunked = "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n30\r\n{"
	const closed = "\nlimits: [{name: none, desc: d, resource: login, threshold: 0}]"
	for name, c := range map[string]struct {
		rules, start string
		status       int
		handler      http.HandlerFunc
	}{
		"a handler's": {noDeletes, large, 404, http.NotFound},
		"in shadow":   {readersAhead["a key in shadow"], large, 404, http.NotFound},
		"a refusal":   {noDeletes + closed, large, 429, http.NotFound},
		"after Close": {noDeletes, large, 200, func(_ http.ResponseWriter, r *http.Request) { _ = r.Body.Close() }},
		"in full duplex": {noDeletes, chunked, 404, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			http.NotFound(w, r)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if res := firstAnswer(t, c.rules, c.start, c.handler); res.StatusCode != c.status || !res.Close {
				t.Errorf("got %d, want %d; the connection ends: %t", res.StatusCode, c.status, res.Close)
			}
		})
	}
}

func TestAHandlerMayRefuseABodyThatWasNotAskedFor(t *testing.T) {
	for name, rules := range readersAhead {
		length := "100"
		if rules == noDeletes {
			length = "500000000"
		}
		res := firstAnswer(t, rules, "Expect: 100-continue\r\nContent-Length: "+length+"\r\n\r\n", http.NotFound)
		if res.StatusCode != http.StatusNotFound {
			t.Errorf("under a rule on %s the first answer is %d", name, res.StatusCode)
		}
	}
}

func TestASilentBodyReachesItsHandlerInTime(t *testing.T) {
	g := guardtest.New(t, noDeletes)
	synctest.Test(t, func(t *testing.T) {
		body, sender := io.Pipe()
		began := time.Now()
		time.AfterFunc(time.Hour, func() { _ = sender.Close() })
		r := httptest.NewRequest(http.MethodPost, "/", body)
		r.ContentLength = 50
		r.Header.Set("Content-Type", streamtest.JSON)
		var waited time.Duration
		g.Handler("login", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			waited = time.Since(began)
			_, _ = io.ReadAll(r.Body)
		})).ServeHTTP(httptest.NewRecorder(), r)
		if waited != request.BodyWithin {
			t.Errorf("the handler began after %v", waited)
		}
	})
}

func TestTheSearchForAMethodLeavesKeysTheirRoom(t *testing.T) {
	g := guardtest.New(t, noDeletes+"\n"+perAccount)
	post := func(resource, text string, handler http.HandlerFunc) int {
		r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(text)), httptest.NewRecorder()
		r.Header.Set("Content-Type", streamtest.Form)
		g.Handler(resource, handler).ServeHTTP(w, r)
		return w.Code
	}
	form := "a=" + strings.Repeat("x", request.MaxBody-10)
	unread := 0
	var leaveUnread http.HandlerFunc
	leaveUnread = func(http.ResponseWriter, *http.Request) {
		if unread++; unread < 130 {
			post("files", form, leaveUnread)
		} else if status := post("login", form, http.NotFound); status != http.StatusNotFound {
			t.Errorf("a body that a key needs got %d", status)
		}
	}
	post("files", form, leaveUnread)
}
