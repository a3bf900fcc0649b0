package gateway

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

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
	do(client, g.post(late)).expect(t, http.StatusRequestTimeout, "in time")
}
