package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAGatewayVerifiesTokensWhileTheirIssuerIsDown(t *testing.T) {
	t.Parallel()
	key := tokentest.NewKey("a")
	issuer := tokentest.NewIssuer(t, key)
	console := harness.StartConsole(t)
	console.Publish("shop", `
settings: {jwt: {jwks: "`+issuer.URL+`", audience: shop}}
routes: [{name: api, desc: d, match: {paths: [/**]}, upstreams: ["`+harness.StartUpstream(t, nil).URL+`"]}]
access: [{name: signed-in, desc: d, resource: api, key: [jwt:sub], allow: ["*"]}]
limits: [{name: per-item, desc: d, resource: api, key: [jwt:sub, body:item], threshold: 1, window: 1h, missing: skip}]`)
	gateway := console.StartGateway("shop", "--jwt-secret", tokentest.Secret)
	ann := tokentest.Claims{"sub": "ann", "aud": "shop"}
	byKey, bySecret := "Authorization: Bearer "+key.Sign(ann), "Authorization: Bearer "+tokentest.Shared.Sign(ann)
	isAdmitted := func() bool { return gateway.Get("/", byKey).Status == http.StatusOK }
	gateway.WaitUntil("a good token passes", isAdmitted)
	if got := gateway.Get("/"); got.Status != http.StatusUnauthorized || got.Header.Get("WWW-Authenticate") != "Bearer" {
		t.Errorf("a stranger got %+v", got)
	}
	const order = `{"item": 42, "password": "hunter2"}`
	first := harness.Send(t, http.MethodPost, gateway.URL, order, byKey)
	second := harness.Send(t, http.MethodPost, gateway.URL, order, bySecret)
	if first.Status != http.StatusOK || second.Status != http.StatusTooManyRequests {
		t.Errorf("two orders got %d and %d", first.Status, second.Status)
	}
	var refusals string
	console.WaitUntil("the refusal is listed", func() bool {
		refusals = console.Call(http.MethodGet, "/apps/shop/refusals", nil).Body
		return strings.Contains(refusals, "ann,42")
	})
	if kept := refusals + gateway.Log(); strings.Contains(kept, "hunter2") || strings.Contains(kept, tokentest.Secret) {
		t.Errorf("a secret got out: %s", kept)
	}
	explained := console.Run("explain", "--app", "shop", "-H", byKey, "--body", order, "/").Stdout
	if !strings.Contains(explained, "ann,42") || !strings.Contains(explained, "signature") {
		t.Errorf("explain says %s", explained)
	}

	issuer.Answer("")
	gateway.Stop()
	gateway.Restart()
	gateway.WaitForLog("cannot fetch the JWKS")
	gateway.WaitUntil("the saved keys serve", isAdmitted)
	console.WaitUntil("the instance and both rules name the cause", func() bool {
		return strings.Count(console.Call(http.MethodGet, "/apps/shop/instances", nil).Body, "status 503") == 3
	})
}

func TestTheFormOfTheTokenSettings(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", `
settings: {originHeader: X-From, jwt: {audience: shop}}
limits: [{name: per-user, desc: d, resource: "*", key: [jwt:sub], threshold: 1}]`)
	b := browser.As(t, console, "wei", "admin")
	b.Open("/apps/shop/rules")
	b.Press("Tokens and origin")
	b.WaitFor("Address of the keys that sign tokens")
	b.Fill("jwt.jwks", "id.example/keys")
	b.Press("Review change")
	b.WaitFor("must be an http:// or https:// URL")
	b.Fill("jwt.jwks", "https://id.example/keys")
	b.Press("Review change")
	b.Publish("sign-in")
	console.WaitUntil("it is published", func() bool {
		return strings.Contains(console.Call(http.MethodGet, "/apps/shop/rules", nil).Body, "https://id.example/keys")
	})
	wantText(t, console.Call(http.MethodGet, "/apps/shop/rules", nil).Body, "X-From", "audience", "per-user")
}
