// Package tokentest signs tokens and publishes their keys, for tests.
package tokentest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"
)

// Secret is long enough for HS256.
const Secret = "a secret for tests, of ample length"

// Claims are what a token says.
type Claims = map[string]any

// Key signs tokens.
type Key struct{ jose.JSONWebKey }

// Shared signs with Secret.
var Shared = Key{jose.JSONWebKey{Key: []byte(Secret), Algorithm: string(jose.HS256)}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// NewKey returns a key for ES256.
func NewKey(id string) Key {
	return Key{jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: id, Algorithm: string(jose.ES256)}}
}

// Sign returns a token.
func (k Key) Sign(claims Claims) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(k.Algorithm), Key: k.JSONWebKey}, nil))
	return must(must(signer.Sign(must(json.Marshal(claims)))).CompactSerialize())
}

// Issuer serves a JWKS at URL, and names it at any path below.
type Issuer struct {
	URL     string
	Fetches atomic.Int64
	jwks    atomic.Pointer[string]
}

// NewIssuer publishes the keys until the test ends.
func NewIssuer(t testing.TB, keys ...Key) *Issuer {
	i := new(Issuer)
	i.Publish(keys...)
	server := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.Fetches.Add(1)
	switch jwks := *i.jwks.Load(); {
	case jwks == "":
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path != "/":
		_ = json.NewEncoder(w).Encode(Claims{"jwks_uri": "http://" + r.Host}) // the caller may have left
	default:
		_, _ = w.Write([]byte(jwks))
	}
}

// Publish replaces the keys.
func (i *Issuer) Publish(keys ...Key) {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, key := range keys {
		set.Keys = append(set.Keys, key.Public())
	}
	i.Answer(string(must(json.Marshal(set))))
}

// Answer serves text in place of the keys or, if that is empty, 503.
func (i *Issuer) Answer(text string) { i.jwks.Store(&text) }
