package gateway

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// Whatever header is accepted, the one sent on must mean the same to another parser.
func FuzzForwardedHeader(f *testing.F) {
	f.Add("GET /a?b HTTP/1.1\r\nHost: a\r\nConnection: x-a, upgrade\r\nUpgrade: websocket\r\nX-A: 1\r\n\r\n")
	f.Add("POST http://a/b HTTP/1.1\r\nHost: b\r\nContent-Length: 12\r\nX-Forwarded-For: ::1\r\n\r\n")
	f.Add("PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nTrailer: X-A\r\nX-B: 1\r\n\t2\n\r\n")
	f.Add("HEAD / HTTP/1.0\r\nConnection: keep-alive\r\nTE: trailers\r\n\r\n")
	c := h1Clients.New().(*h1Client)
	c.clientConn = new(clientConn)
	g := must(New(Options{Engine: engine.New()}))
	f.Fuzz(func(t *testing.T, text string) {
		x := &c.x
		c.in.reset(strings.NewReader(text))
		if c.readRequest() != nil {
			return
		}
		x.begin(g, &peer{text: "::1", scheme: "http", trusted: true})
		if x.readTarget() != nil {
			return
		}
		x.route, x.endpoint = new(route), &endpoint{serverName: &serverName{host: "upstream"}}
		x.prepareFields("")
		head := x.h1.appendHead(nil, "/")
		rest := bufio.NewReader(bytes.NewReader(head))
		got, err := http.ReadRequest(rest)
		if err != nil && strings.Contains(err.Error(), "bad trailer key") {
			return // refused there, which is as safe
		}
		if err != nil || got.Method != x.req.method || got.Host != "upstream" || got.ContentLength != x.req.length || rest.Buffered() > 0 {
			t.Fatalf("%q went on as %q, which reads as %+v (error: %v)", text, head, got, err)
		}
	})
}
