package replay

import (
	"strings"
	"testing"
)

func TestLoggedRequestsAreReadAsAtAGateway(t *testing.T) {
	const file = `
routes:
- {name: order, desc: d, match: {paths: /order, methods: GET}, upstreams: "http://u", cors: {origins: "https://shop.example"}}
- {name: rest, desc: d, match: {paths: /**}, upstreams: "http://u"}
limits:
- {name: closed, desc: d, resource: order, threshold: 0}
- {name: user, desc: d, resource: rest, key: "query:u", keyFilter: x, missing: skip, threshold: 0}`
	for request, blocked := range map[string]bool{
		"GET /Order": true, "HEAD /order": true, "GET /x%2F..%2Forder": true, "GET /?u=r&u=x": true, "GET /?u=r": false, "OPTIONS /order": false,
	} {
		line := `192.0.2.1 - - [11/Nov/2030:20:00:00 +0800] "` + request + ` HTTP/1.1" 200 1` + "\n"
		if result := mustPlay(t, strings.TrimSpace(file), line); (result.Block == 1) != blocked || result.Pass+result.Block != 1 {
			t.Errorf("%s: %+v", request, result)
		}
	}
}
