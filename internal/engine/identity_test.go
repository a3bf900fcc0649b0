package engine

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/token"
	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func newTokenRig(t testing.TB, secret, file string) *rig {
	t.Helper()
	authority, err := token.New(token.Config{Secret: secret})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{New(), t, epoch}
	r.UseTokens(authority)
	r.apply(file)
	return r
}

func bearing(lines ...string) Entry {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header[authorizationHeader] = lines
	return Entry{Resource: "job", Request: &request.Std{R: r}}
}

func bearer(sub string, roles ...string) string {
	return "Bearer " + tokentest.Shared.Sign(tokentest.Claims{"sub": sub, "roles": roles})
}

type postedRequest struct {
	request.Std
	body  string
	reads int
}

func (p *postedRequest) RawQuery() string { return p.R.URL.RawQuery }

func (p *postedRequest) Body(request.Wait) *request.Held {
	p.reads++
	held := request.Hold(strings.NewReader(p.body), -1)
	held.Release()
	return held
}

func posting(query, body string) Entry {
	r := httptest.NewRequest(http.MethodPost, "/?"+query, nil)
	r.Header.Set("Content-Type", "application/json")
	return Entry{Resource: "job", Request: &postedRequest{Std: request.Std{R: r}, body: body}}
}

func (r *rig) wantAnswers(entries []Entry, want ...int) {
	r.t.Helper()
	for i, entry := range entries {
		got := http.StatusOK
		if v := r.enter(entry); v.Refusal != nil {
			got = v.Refusal.Status
		}
		if got != want[i] {
			r.t.Errorf("call %d got %d, want %d", i, got, want[i])
		}
	}
}

func TestAForgedTokenSpendsNobodysQuota(t *testing.T) {
	r := newTokenRig(t, tokentest.Secret, "limits: [{name: l, resource: job, key: [jwt:sub], threshold: 1, window: 1h, missing: shared}]")
	ann, forged := bearer("ann"), "Bearer "+tokentest.NewKey("").Sign(tokentest.Claims{"sub": "ann"})
	bare := strings.TrimPrefix(ann, "Bearer ")
	r.wantAnswers([]Entry{
		bearing(forged), bearing(), bearing(ann), bearing("bEARER  " + bare), bearing(bare),
		bearing(bearer("bob"), ann), bearing(bearer("bob")),
	}, 200, 429, 200, 429, 429, 400, 200)
}

func TestAListOnAClaimClosesAResourceToStrangers(t *testing.T) {
	r := newTokenRig(t, tokentest.Secret, `access:
- {name: staff, resource: job, key: [jwt:roles], allow: [admin]}
- {name: banned, resource: job, key: [jwt:roles], deny: [thief]}`)
	r.wantAnswers([]Entry{
		bearing(), bearing("Bearer junk"), bearing(bearer("ann")), bearing(bearer("ann", "user")),
		bearing(bearer("ann", "user", "admin")), bearing(bearer("ann", "admin", "thief")), bearing(bearer("ann", "admin"), "x"),
	}, 401, 401, 403, 403, 200, 403, 400)
	r.apply(`access: [{name: signed-in, resource: job, key: [jwt:sub], allow: ["*"]}]`)
	r.wantAnswers([]Entry{bearing(), bearing(bearer("ann")), bearing(bearer(""))}, 401, 200, 403)
}

func TestRulesSayWhenNoTokenCanBeVerified(t *testing.T) {
	r := newTokenRig(t, "", `limits:
- {name: fair, resource: job, threshold: 1, fairBy: [jwt:sub], scope: cluster}
- {name: off, resource: job, threshold: 1, key: [jwt:sub], mode: off}`)
	states := r.States(r.now)
	if len(states) != 1 || states[0].Rule != "fair" || !strings.Contains(states[0].Detail, "--jwt-secret") {
		t.Errorf("the states are %+v", states)
	}
}

func TestNoSpellingOfABodyGetsRoundALimit(t *testing.T) {
	for _, key := range []string{"body:user", "body:user, host", "host, body:user"} {
		r := newRig(t, "limits: [{name: l, resource: job, key: ["+key+"], threshold: 1, window: 1h, missing: skip}]")
		r.wantAnswers([]Entry{
			posting("", `{"user": "7"}`), posting("", `{"user": 7}`), posting("", `{"user": " 07"}`), posting("", `{"USER": 7.9}`),
			posting("", `{"user": "a", "user": "7"}`), posting("user=7", `{"user": "b"}`), posting("user=7", ""),
			posting("", `{user: 7}`), posting("", `{"user": "a"}`), posting("", `{}`),
		}, 200, 429, 429, 429, 429, 429, 429, 400, 200, 200)
	}
}

func TestOnlyAnEnforcedKeyRefusesAnUnreadableBody(t *testing.T) {
	for file, want := range map[string]int{
		"limits: [{name: l, resource: job, key: [body:user], threshold: 9, mode: shadow}]": 200,
		"limits: [{name: l, resource: job, key: [body:user], threshold: 9, origin: pay}]":  200,
		"limits: [{name: l, resource: job, fairBy: [body:user], threshold: 9}]":            200,
		"limits: [{name: l, resource: j.*, regex: true, key: [body:user], threshold: 9}]":  400,
		"access: [{name: l, resource: job, key: [body:user], deny: [eve]}]":                400,
	} {
		r := newRig(t, file)
		r.wantAnswers([]Entry{posting("", "{")}, want)
		if x := r.Explain(posting("", "{"), r.now); max(x.Status, http.StatusOK) != want {
			t.Errorf("%s: explained as %+v", file, x)
		}
	}
}

func TestABodyIsReadOnlyForARuleThatNeedsIt(t *testing.T) {
	r := newRig(t, `
access: [{name: a, resource: job, key: [query:bot], deny: [yes]}]
limits: [{name: l, resource: job, key: [body:user], threshold: 9}]`)
	elsewhere := posting("", "{}")
	elsewhere.Resource = "other"
	for i, c := range []struct {
		entry Entry
		reads int
	}{{posting("", "{}"), 1}, {posting("bot=yes", "{}"), 0}, {elsewhere, 0}} {
		r.enter(c.entry)
		if got := c.entry.Request.(*postedRequest).reads; got != c.reads {
			t.Errorf("call %d read the body %d times", i, got)
		}
	}
}

func TestWhatMayBeACredentialIsShownAsAHash(t *testing.T) {
	const id, apiKey = "18446744073709551615", "sk-0123456789abcdefghij"
	for _, c := range []struct {
		key   string
		entry Entry
		want  string
	}{
		{"arg:0", withArgs(id), id},
		{"arg:0", withArgs(apiKey), HashValue(apiKey)},
		{"arg:0, arg:1", withArgs(id, id), id + "," + id},
		{"arg:0, arg:1", withArgs(apiKey, "a"), HashValue(apiKey + ",a")},
		{"body:user", posting("", `{"user": "ann"}`), "ann"},
		{"body:apiKey", posting("", `{"apiKey": "k"}`), HashValue("k")},
	} {
		r := newRig(t, "limits: [{name: l, resource: job, key: ["+c.key+"], threshold: 9}]")
		if got := r.Explain(c.entry, r.now).Rules[0].KeyID; got != (wire.KeyID{Key: c.want}) {
			t.Errorf("%s shows as %+v, want %s", c.key, got, c.want)
		}
	}
}

// BenchmarkClaim is a whole decision by a token that was seen before, beside one by a plain header.
func BenchmarkClaim(b *testing.B) {
	long := "Bearer " + tokentest.Shared.Sign(tokentest.Claims{"sub": "ann", "more": strings.Repeat("x", 650)})
	for _, c := range []struct{ key, line string }{{"header:Authorization", "ann"}, {"jwt:sub", long}} {
		b.Run(c.key, func(b *testing.B) {
			r := newTokenRig(b, tokentest.Secret, "limits: [{name: l, resource: job, key: ["+c.key+"], threshold: 1e12, missing: reject}]")
			call, entry := new(Call), bearing(c.line)
			b.ReportAllocs()
			for b.Loop() {
				if r.Enter(call, &entry, r.now).Refusal != nil {
					b.Fatal("refused")
				}
				call.Finish(Success, r.now)
			}
		})
	}
}

func TestABanHoldsForEverySpellingOfAName(t *testing.T) {
	r := newRig(t, "limits: [{name: l, resource: job, key: [body:user], threshold: 1, window: 1s, banFor: 1h}]")
	r.wantAnswers([]Entry{posting("", `{"user": "Ann"}`), posting("", `{"user": "Ann"}`)}, 200, 429)
	r.sleep(time.Minute)
	r.wantAnswers([]Entry{
		posting("", `{"user": "ann "}`), posting("", `{"user": "bob", "user": "ANN"}`), posting("", `{"user": "bob"}`),
	}, 429, 429, 200)
}

func TestOnlyAVerifiedClaimNamesATier(t *testing.T) {
	r := newTokenRig(t, tokentest.Secret,
		"limits: [{name: l, resource: job, key: [jwt:sub], threshold: 1, window: 1h, tiers: {pro: 3}, tierBy: jwt:roles, missing: shared}]")
	r.wantBurst(3, bearing(bearer("ann", "pro")))
	r.wantBurst(1, bearing(bearer("bob")))
	r.wantBurst(1, bearing(tokentest.NewKey("").Sign(tokentest.Claims{"sub": "eve", "roles": "pro"})))
}

func TestARuleOnABodySaysWhenItMeetsACallThatShowsNone(t *testing.T) {
	r := newRig(t, "limits: [{name: l, resource: job, key: [body:user], threshold: 9}]\n"+
		"access: [{name: a, resource: job, key: [body:user], deny: [eve]}]")
	served := posting("", `{"user": "ann"}`)
	served.Inbound = true
	r.enter(served)
	if states := r.States(r.now); len(states) != 0 {
		t.Errorf("after a request: %v", states)
	}
	r.enter(Entry{Resource: "job"})
	if states := r.States(r.now); len(states) != 2 || states[0].Detail != bodyUnseen || states[1].Rule != "l" {
		t.Errorf("after a plain call: %v", states)
	}
}
