package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/request/streamtest"
)

const noDeletes = `groups: [{name: drop, desc: d, match: {paths: /**, methods: DELETE}}]
access: [{name: staff, desc: d, resource: drop, key: ip, allow: [192.0.2.1], mode: %s}]
`

var namesDelete = regexp.MustCompile(`[=\n]DELETE|DELETE"`)

func (g *testGateway) post(p streamtest.Post) *http.Request {
	req := g.request(http.MethodPost, "/", p.Body())
	if p.Type != "" {
		req.Header.Set("Content-Type", p.Type)
	}
	return req
}

func TestABodyIsUnderTheRulesOfItsMethodOrIsCutOff(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			tail := string(body[max(len(body)-20, 0):])
			if r.Header.Get("X-Honest") == "" && namesDelete.MatchString(tail) {
				t.Errorf("the upstream got %q", tail)
			}
			_, _ = io.WriteString(w, digest(body))
		}))+fmt.Sprintf(noDeletes, "enforce"))
		for _, post := range streamtest.Posts() {
			t.Run(post.Name, func(t *testing.T) {
				req := g.post(post)
				want := map[int]string{http.StatusBadRequest: "_method"}[post.Status]
				if post.Status == http.StatusOK {
					req.Header.Set("X-Honest", "yes")
					want = digest([]byte(post.Text + post.Late))
				}
				do(p.client, req).expect(t, post.Status, want)
			})
		}
	})
}

func TestARuleInShadowCutsNoBodyOff(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo("http://"+backend(t, digests))+fmt.Sprintf(noDeletes, "shadow"))
	client := newClient(t, new(http.Transport))
	for _, post := range streamtest.Posts() {
		do(client, g.post(post)).expect(t, http.StatusOK, digest([]byte(post.Text+post.Late)))
	}
}

func TestARuleOnAnotherMethodLetsAStreamFlow(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(streamtest.Echo))+fmt.Sprintf(noDeletes, "enforce"))
		for _, contentType := range []string{streamtest.JSON, streamtest.Form} {
			streamtest.Converse(t, p.client, "http://"+g.addr, contentType)
		}
	})
}

func TestTheSearchForAMethodHidesNoLateKey(t *testing.T) {
	t.Parallel()
	routes := routeTo("http://"+backend(t, digests)) + fmt.Sprintf(noDeletes, "enforce")
	g := start(t, Options{}, routes+fmt.Sprintf(perUser, "enforce"))
	client := newClient(t, new(http.Transport))
	late := streamtest.Post{Type: streamtest.Form, Text: "_method=PUT&", Late: "user=ann"}
	do(client, g.post(late)).expect(t, http.StatusOK, "")
	do(client, g.post(late)).expect(t, http.StatusTooManyRequests, "")

	g.apply(routeTo("http://"+backend(t, digests)) + `groups: [{name: edit, desc: d, match: {paths: /**, methods: PUT}}]
access: [{name: eve, desc: d, resource: edit, key: [body:user], deny: [ann]}]`)
	do(client, g.post(late)).expect(t, http.StatusForbidden, "")
}

const formHead = "POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Type: " + streamtest.Form + "\r\n"

func TestAnUpstreamMayRefuseABodyThatWasNotAskedFor(t *testing.T) {
	t.Parallel()
	routes := routeTo("http://" + backend(t, http.NotFound))
	for _, c := range []struct {
		rules, length string
		first         int
	}{
		{fmt.Sprintf(perUser, "shadow"), "100", http.StatusNotFound},
		{fmt.Sprintf(noDeletes, "shadow"), "100", http.StatusNotFound},
		{fmt.Sprintf(noDeletes, "enforce"), "500000000", http.StatusNotFound},
		{fmt.Sprintf(noDeletes, "enforce"), "100", http.StatusContinue},
	} {
		w := dial(t, start(t, Options{}, routes+c.rules).addr)
		w.send(formHead + "Expect: 100-continue\r\nContent-Length: " + c.length + "\r\n\r\n")
		if head := w.head(); !strings.HasPrefix(head, fmt.Sprint("HTTP/1.1 ", c.first)) {
			t.Errorf("%s bytes under %s got %.25q", c.length, c.rules, head)
		}
		_ = w.Close()
	}
}

func TestTheSearchForAMethodKeepsTheRoutesIdleTimeout(t *testing.T) {
	t.Parallel()
	routes := routeTo("http://"+backend(t, digests), "idleTimeout: 1s")
	g := start(t, Options{ClientTimeout: time.Hour}, routes+fmt.Sprintf(noDeletes, "enforce"))
	g.ask(formHead+"Content-Length: 50\r\n\r\na").expect(t, http.StatusRequestTimeout, "in time")
}

func TestABodyThatIsCutOffCountsAndIsLoggedWithItsRule(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	g := start(t, Options{AccessLog: &log}, routeTo("http://"+backend(t, digests))+fmt.Sprintf(noDeletes, "enforce")+oneFailure)
	late := streamtest.Post{Type: streamtest.Form, Text: "a=" + strings.Repeat("x", 1<<20) + "&_method=DELETE"}
	do(newClient(t, new(http.Transport)), g.post(late)).expect(t, http.StatusBadRequest, "_method")
	g.get("/").expect(t, http.StatusTooManyRequests, "")
	g.stop()
	if !regexp.MustCompile(`"status":400.*"rule":"staff".*_method`).Match(log.Bytes()) {
		t.Errorf("the log is %s", &log)
	}
}
