package token

import (
	"crypto/rsa"
	"encoding/json"
	"errors"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// minRSABits is what RFC 7518 asks for.
const minRSABits = 2048

// document is a JWKS, or an OpenID configuration that names one.
type document struct {
	Keys    []json.RawMessage `json:"keys"`
	KeysURL string            `json:"jwks_uri"`
}

var errNotJWKS = errors.New("the answer is neither a JWKS nor an OpenID configuration")

// keySet has an issuer's public keys for signatures. It never changes.
type keySet struct{ keys []jose.JSONWebKey }

// newKeySet passes over the keys that it cannot use, as RFC 7517 asks. A secret that is published is none.
func newKeySet(published []json.RawMessage) *keySet {
	set := new(keySet)
	for _, text := range published {
		var key jose.JSONWebKey
		if err := key.UnmarshalJSON(text); err != nil {
			continue
		}
		ofRSA, isRSA := key.Key.(*rsa.PublicKey)
		isWeak := isRSA && ofRSA.N.BitLen() < minRSABits
		if key.IsPublic() && !isWeak && (key.Use == "" || key.Use == "sig") {
			set.keys = append(set.keys, key)
		}
	}
	return set
}

// candidates are the keys that may have signed a token with that header. s may be nil.
func (s *keySet) candidates(header jose.Header) (found []any) {
	if s == nil {
		return nil
	}
	for _, key := range s.keys {
		isNamed := key.KeyID == header.KeyID || key.KeyID == "" || header.KeyID == ""
		suits := key.Algorithm == "" || strings.EqualFold(key.Algorithm, header.Algorithm)
		if isNamed && suits && len(found) < maxTries {
			found = append(found, key.Key)
		}
	}
	return found
}
