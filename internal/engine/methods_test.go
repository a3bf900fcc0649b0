package engine

import "testing"

func TestARequestIsUnderTheRulesOfTheMethodThatItAsksFor(t *testing.T) {
	r := newRig(t, routes("create", "paths: /order, methods: POST", "drop", "paths: /order, methods: DELETE", "rest", "paths: /**")+
		"groups: [{name: G, match: {paths: /order, methods: GET}}]")
	for req, want := range map[string]string{
		"POST /order": "create: create",
		"POST /order|X-HTTP-Method-Override: DELETE": "create: create drop",
		"POST /order|x_http_method_override: delete": "create: create drop",
		"POST /order|X-HTTP-Method-Override: ":       "create: create",
		"POST /order?_method=post":                   "create: create",
		"POST /order?a=1&_method=Delete":             "create: create drop",
		"POST /order?_method=PUT&_method=DELETE":     "create: create drop rest",
		"POST /order?_method=HEAD":                   "create: G create rest",
		"PUT /Order?_method=DELETE":                  "rest: drop rest",
	} {
		in := r.resourcesOf(send(req))
		c, _ := r.route(send(req))
		r.Drain(r.now)
		if got := c.chain + ": " + in; got != want {
			t.Errorf("%s gives %s, want %s", req, got, want)
		}
	}
}

func TestASemicolonInAQueryHidesNoKey(t *testing.T) {
	r := newRig(t, routes("all", "paths: /**")+`
limits: [{name: each, resource: all, key: "query:u", missing: skip, threshold: 1, window: 1h}]
access: [{name: bots, resource: all, key: "query:u", deny: [bot]}]`)
	r.wantStatuses(
		"403 GET /?a=1;u=bot", "403 GET /?u=bot;a=1", "200 GET /?u=bot%3Ba=1",
		"200 GET /?u=ann", "429 GET /?u=ann;x=1", "429 GET /?x=2;u=ann", "200 GET /?u=bob;x=1",
	)
}
