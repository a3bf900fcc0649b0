package token

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/sluice-gateway/sluice/internal/token/tokentest"
)

var ann = tokentest.Claims{"sub": "ann"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func follow(t testing.TB, cfg Config, policy Policy) *Verifier {
	a := must(New(cfg))
	t.Cleanup(a.Close)
	v := a.Follow(policy, true)
	if v.source != nil && cfg.Saved == nil {
		eventually(t, "the first fetch", func() bool { return v.source.await() != nil || v.Problem() != nil })
	}
	return v
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func keyOf(private any, id string, algorithm jose.SignatureAlgorithm) tokentest.Key {
	return tokentest.Key{JSONWebKey: jose.JSONWebKey{Key: private, KeyID: id, Algorithm: string(algorithm)}}
}

func TestOnlyAGoodTokenIsBelieved(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	private := must(rsa.GenerateKey(rand.Reader, 2048))
	ec, ofRSA := tokentest.NewKey("ec"), keyOf(private, "rsa", jose.RS256)
	ed := keyOf(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "ed", jose.EdDSA)
	weak := keyOf(must(rsa.GenerateKey(rand.Reader, 1024)), "weak", jose.RS256)
	forEncryption := tokentest.NewKey("enc")
	forEncryption.Use = "enc"
	issuer := tokentest.NewIssuer(t, ec, ofRSA, ed, weak, forEncryption)
	v := follow(t, Config{Secret: tokentest.Secret + "\n", now: func() time.Time { return now }}, Policy{issuer.URL, "id", "shop"})
	with := func(name string, value any) tokentest.Claims {
		claims := tokentest.Claims{"sub": "ann", "iss": "id", "aud": "shop", "exp": now.Unix() + 60}
		claims[name] = value
		return claims
	}
	good := with("sub", "ann")
	parts := strings.Split(ec.Sign(good), ".")
	otherPayload := strings.Split(ec.Sign(with("sub", "bob")), ".")[1]
	publicAsSecret := keyOf(must(x509.MarshalPKIXPublicKey(&private.PublicKey)), "rsa", jose.HS256)
	for name, c := range map[string]struct {
		token    string
		believed bool
	}{
		"ES256":                       {ec.Sign(good), true},
		"RS256":                       {ofRSA.Sign(good), true},
		"EdDSA":                       {ed.Sign(good), true},
		"the secret":                  {tokentest.Shared.Sign(good), true},
		"no key ID":                   {keyOf(private, "", jose.RS256).Sign(good), true},
		"one audience of two":         {ec.Sign(with("aud", []string{"pay", "shop"})), true},
		"an issuer's clock is ahead":  {ec.Sign(with("nbf", now.Unix()+2)), true},
		"expired":                     {ec.Sign(with("exp", now.Unix())), false},
		"a date as text":              {ec.Sign(with("exp", "never")), false},
		"not yet valid":               {ec.Sign(with("nbf", now.Unix()+30)), false},
		"another issuer":              {ec.Sign(with("iss", "other")), false},
		"another audience":            {ec.Sign(with("aud", "pay")), false},
		"no audience":                 {ec.Sign(with("aud", nil)), false},
		"unsigned":                    {base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", false},
		"its signature cut off":       {parts[0] + "." + parts[1] + ".", false},
		"another payload":             {parts[0] + "." + otherPayload + "." + parts[2], false},
		"a stranger's key":            {tokentest.NewKey("ec").Sign(good), false},
		"not the key's algorithm":     {keyOf(private, "rsa", jose.PS256).Sign(good), false},
		"the public key as an HMAC's": {publicAsSecret.Sign(good), false},
		"a weak key":                  {weak.Sign(good), false},
		"a key for encryption":        {forEncryption.Sign(good), false},
		"too long":                    {ec.Sign(with("pad", strings.Repeat("x", maxToken))), false},
	} {
		for _, turn := range []string{"at first", "again"} {
			if got := v.Verify(c.token) != nil; got != c.believed {
				t.Errorf("%s, %s: believed is %t", name, turn, got)
			}
		}
	}
	seen := ec.Sign(good)
	v.Verify(seen)
	now = now.Add(time.Minute)
	if v.Verify(seen) != nil {
		t.Error("a token that was seen before outlived its expiry")
	}
}

func TestClaimsAreReadByName(t *testing.T) {
	v := follow(t, Config{Secret: tokentest.Secret}, Policy{})
	claims := v.Verify(tokentest.Shared.Sign(tokentest.Claims{
		"id": int64(9007199254740993), "https://shop.example/plan": "pro", "scope": "read write", "none": nil,
		"realm": tokentest.Claims{"roles": []string{"a", "b"}},
	}))
	for name, want := range map[string][]string{
		"id": {"9007199254740993"}, "https://shop.example/plan": {"pro"}, "scope": {"read", "write"},
		"realm.roles": {"a", "b"}, "realm": nil, "none": nil, "ID": nil, "i*": nil,
	} {
		if got := claims.Values(name); !slices.Equal(got, want) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestKeysRotate(t *testing.T) {
	old, next := tokentest.NewKey("old"), tokentest.NewKey("next")
	issuer := tokentest.NewIssuer(t, old)
	oldToken, nextToken := old.Sign(ann), next.Sign(ann)
	discovery := issuer.URL + "/.well-known/openid-configuration"
	onDemand := follow(t, Config{fetchEvery: time.Hour, between: time.Millisecond}, Policy{JWKS: discovery})
	byTheClock := follow(t, Config{fetchEvery: 2 * time.Millisecond, between: time.Millisecond}, Policy{JWKS: issuer.URL})
	if byTheClock.Verify(oldToken) == nil || onDemand.Verify(nextToken) != nil {
		t.Fatal("before the rotation, only the old key must work")
	}
	issuer.Publish(next)
	eventually(t, "a new key ID to bring the new key", func() bool { return onDemand.Verify(nextToken) != nil })
	eventually(t, "a withdrawn key's token to fail", func() bool { return byTheClock.Verify(oldToken) == nil })
	issuer.Publish()
	eventually(t, "the last key to go", func() bool { return byTheClock.Verify(nextToken) == nil && byTheClock.Problem() != nil })
}

func TestUnknownKeyIDsCauseNoFlood(t *testing.T) {
	issuer := tokentest.NewIssuer(t, tokentest.NewKey("real"))
	v := follow(t, Config{fetchEvery: 2 * time.Hour, between: time.Hour}, Policy{JWKS: issuer.URL})
	for i := range 200 {
		v.Verify(tokentest.NewKey(fmt.Sprint(i)).Sign(ann))
	}
	if fetches := issuer.Fetches.Load(); fetches != 1 {
		t.Errorf("%d fetches", fetches)
	}
}

func TestKeysOutliveTheirServerAndARestart(t *testing.T) {
	key := tokentest.NewKey("a")
	issuer := tokentest.NewIssuer(t, key)
	var saved atomic.Pointer[[]byte]
	cfg := Config{fetchEvery: 2 * time.Millisecond, between: time.Millisecond, Save: func(keys []byte) { saved.Store(&keys) }}
	v := follow(t, cfg, Policy{JWKS: issuer.URL})
	eventually(t, "the keys to be saved", func() bool { return saved.Load() != nil })
	for answer, cause := range map[string]string{"": "status 503", "<html>a secret</html>": "neither a JWKS", "{}": "neither a JWKS"} {
		issuer.Answer(answer)
		eventually(t, cause, func() bool { return strings.Contains(fmt.Sprint(v.Problem()), cause) })
		if v.Verify(key.Sign(ann)) == nil {
			t.Errorf("the answer %q took the keys away", answer)
		}
	}
	cfg.Saved = *saved.Load()
	if follow(t, cfg, Policy{JWKS: issuer.URL}).Verify(key.Sign(ann)) == nil {
		t.Error("a restart lost the keys")
	}
	if follow(t, cfg, Policy{JWKS: issuer.URL + "/other"}).Verify(key.Sign(ann)) != nil {
		t.Error("the keys of one address served for another")
	}
	issuer.Publish(key)
	eventually(t, "the problem to end", func() bool { return v.Problem() == nil })
}

func TestNoRequestWaitsOnceThereAreKeys(t *testing.T) {
	key := tokentest.NewKey("a")
	asked := make(chan struct{}, 1)
	var answered atomic.Bool
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
		answered.Store(true)
	}))
	t.Cleanup(silent.Close)
	saved := fmt.Appendf(nil, `{"address": %q, "keys": [%s]}`, silent.URL, must(key.Public().MarshalJSON()))
	v := follow(t, Config{Saved: saved}, Policy{JWKS: silent.URL})
	<-asked
	if v.Verify(key.Sign(ann)) == nil || v.Verify(tokentest.NewKey("b").Sign(ann)) != nil || answered.Load() {
		t.Error("tokens were not judged while the fetch hung")
	}
}

func TestAnInstanceWithNoMeansSaysSo(t *testing.T) {
	var reported error
	a := must(New(Config{Report: func(err error) { reported = err }}))
	zeros := keyOf(make([]byte, longestHash), "", jose.HS256) // what an empty secret is to HMAC
	if a.Follow(Policy{}, true).Verify(zeros.Sign(ann)) != nil || !strings.Contains(fmt.Sprint(reported), "--jwt-secret") {
		t.Errorf("it reported %v", reported)
	}
	if a.Follow(Policy{}, false); reported != nil {
		t.Errorf("with no rule on tokens, it reported %v", reported)
	}
	if _, err := New(Config{Secret: "short"}); err == nil {
		t.Error("a short secret was taken")
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	c := newCache(nil)
	c.put("good", verdict{claims: new(Claims)})
	pad := strings.Repeat("x", 4000)
	for i := range 5000 {
		c.put(fmt.Sprint(pad, i), verdict{})
	}
	if _, known := c.get("good"); !known {
		t.Error("rejected tokens pushed out a good one")
	}
	for i := range 25_000 {
		c.put(fmt.Sprint(pad, "good", i), verdict{claims: new(Claims)})
	}
	held := 0
	for i := range c.shards {
		held += (len(c.shards[i].believed.verdicts) + len(c.shards[i].rejected.verdicts)) * len(pad)
	}
	if held > believedBytes+rejectedBytes || held < believedBytes/2 {
		t.Errorf("it holds %d bytes of tokens", held)
	}
}

func BenchmarkVerify(b *testing.B) {
	key := keyOf(must(rsa.GenerateKey(rand.Reader, 2048)), "rsa", jose.RS256)
	v := follow(b, Config{}, Policy{JWKS: tokentest.NewIssuer(b, key).URL})
	token := key.Sign(tokentest.Claims{"sub": "ann", "exp": time.Now().Unix() + 3600, "more": strings.Repeat("x", 400)})
	b.Run("seen", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			v.Verify(token).Values("sub")
		}
	})
	b.Run("new", func(b *testing.B) {
		for b.Loop() {
			v.judge(token, v.source.await()).claims.Values("sub")
		}
	})
}
