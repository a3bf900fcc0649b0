package gateway

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// windowless is an HTTP/2 client that has room for no answer's body until it says so.
type windowless struct{ *http2.Framer }

func dialWindowless(t *testing.T, addr string) windowless {
	t.Helper()
	w := dial(t, addr)
	w.send(h2Preface)
	c := windowless{http2.NewFramer(w, w.in)}
	equal(t, "sending settings", c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}), nil)
	return c
}

func (c windowless) get(stream uint32, path string) error {
	var block bytes.Buffer
	fields := hpack.NewEncoder(&block)
	for name, value := range map[string]string{":method": "GET", ":scheme": "http", ":authority": "shop.test", ":path": path} {
		_ = fields.WriteField(hpack.HeaderField{Name: name, Value: value}) // a buffer never fails
	}
	return c.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true})
}

// nextBody returns the next piece of any answer's body.
func (c windowless) nextBody() (string, error) {
	for {
		frame, err := c.ReadFrame()
		if err != nil {
			return "", err
		}
		if data, ok := frame.(*http2.DataFrame); ok {
			return string(data.Data()), nil
		}
	}
}

func TestAClientThatLeavesNoRoomForAnAnswersEndIsDropped(t *testing.T) {
	t.Parallel()
	g := start(t, Options{ClientTimeout: time.Second}, routeTo("http://"+backend(t, says("short"))))
	for name, path := range map[string]string{"the upstream's answer": "/", "the gateway's own": "/#"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := dialWindowless(t, g.addr)
			equal(t, "asking", c.get(1, path), nil)
			if _, err := c.nextBody(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("the connection is still open (error: %v)", err)
			}
		})
	}
}

func TestAnHTTP2ConnectionOutlastsTheClientTimeoutWhileItWaitsOrIdles(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	g := start(t, Options{ClientTimeout: timeout}, routeTo("http://"+backend(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			time.Sleep(timeout * 3 / 2)
		}
		says(r.URL.Path)(w, r)
	})))
	c := dialWindowless(t, g.addr)
	fetch := func(stream uint32, path string) {
		equal(t, "asking", errors.Join(c.get(stream, path), c.WriteWindowUpdate(stream, smallBuffer)), nil)
		body, err := c.nextBody()
		equal(t, "reading", err, nil)
		equal(t, "the body", body, path)
	}
	fetch(1, "/slow")
	time.Sleep(timeout * 3 / 2)
	fetch(3, "/later")
}
