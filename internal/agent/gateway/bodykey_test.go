package gateway

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/request/streamtest"
)

const perUser = "limits: [{name: per-user, desc: d, resource: all, key: [body:user], threshold: 1, window: 1h, missing: skip, mode: %s}]"

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func digests(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = io.WriteString(w, digest(body))
}

func TestABodyThatARuleReadsReachesTheUpstreamWhole(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		routes := routeTo(p.backend(digests))
		g := start(t, Options{}, routes+fmt.Sprintf(perUser, "enforce"))
		post := func(way, user string, padding, status int) {
			t.Helper()
			body := fmt.Sprintf(`{"pad": %q, "user": %q}`, strings.Repeat("x", padding), user)
			req := g.request(http.MethodPost, "/", strings.NewReader(body), "Content-Type", "application/json")
			if strings.Contains(way, "chunked") {
				req.ContentLength = unknownLength
			}
			if strings.Contains(way, "asking") {
				req.Header.Set("Expect", "100-continue")
			}
			want := ""
			if status == http.StatusOK {
				want = digest([]byte(body))
			}
			do(p.client, req).expect(t, status, want)
		}
		ways := []string{"counted", "chunked", "asking", "asking and chunked"}
		for _, way := range ways {
			for _, padding := range []int{0, smallBuffer, 2 * maxHeld} {
				post(way, fmt.Sprint(way, padding), padding, http.StatusOK)
				post(way, "counted0", padding, http.StatusTooManyRequests)
			}
		}
		g.apply(routes + fmt.Sprintf(perUser, "shadow"))
		for _, way := range ways {
			post(way, "counted0", request.MaxBody+maxHeld, http.StatusOK)
		}
	})
}

func TestABodyThatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	routes := routeTo("http://"+backend(t, digests), "idleTimeout: 1s")
	g := start(t, Options{ClientTimeout: time.Second}, routes+fmt.Sprintf(perUser, "enforce"))
	const head = "POST / HTTP/1.1\r\nHost: shop.test\r\nContent-Type: application/json\r\n"
	g.ask(head+"Content-Length: 2000000\r\nExpect: 100-continue\r\n\r\n").expect(t, http.StatusRequestEntityTooLarge, "1 MiB")
	g.ask(head+"Transfer-Encoding: chunked\r\n\r\nzz\r\n").expect(t, http.StatusBadRequest, "malformed")
	g.ask(head+"Content-Length: 100\r\n\r\n{").expect(t, http.StatusRequestTimeout, "in time")

	req := g.request(http.MethodPost, "/", stalled(t), "Content-Type", "application/json")
	do(newClient(t, &http.Transport{Protocols: protocols(false, true)}), req).expect(t, http.StatusRequestTimeout, "in time")
}

// stalled is a body of which nothing comes.
func stalled(t *testing.T) io.Reader {
	body, sender := io.Pipe()
	t.Cleanup(func() { _ = sender.Close() })
	return body
}

func TestARuleInShadowLetsAStreamFlow(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(streamtest.Echo))+fmt.Sprintf(perUser, "shadow"))
		streamtest.Converse(t, p.client, g.request(http.MethodPost, "/", nil).URL.String())
	})
}

func TestARuleInShadowHoldsUpNoRefusalAndLosesNoLateBody(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		const denied = "\naccess: [{name: late, desc: d, resource: all, key: [body:user], deny: [eve], mode: shadow}," +
			" {name: no, desc: d, resource: all, key: ['header:X-User'], deny: [eve]}]"
		g := start(t, Options{}, routeTo(p.backend(digests))+fmt.Sprintf(perUser, "shadow")+denied)
		do(p.client, g.request(http.MethodPost, "/", stalled(t), "X-User", "eve")).expect(t, http.StatusForbidden, "")

		const text = `{"user": "ann"}`
		body, sender := io.Pipe()
		time.AfterFunc(2*request.ShadowWait, func() {
			_, _ = io.WriteString(sender, text)
			_ = sender.Close()
		})
		req := g.request(http.MethodPost, "/", io.MultiReader(strings.NewReader(" "), body))
		req.ContentLength = int64(1 + len(text))
		do(p.client, req).expect(t, http.StatusOK, digest([]byte(" "+text)))
	})
}
