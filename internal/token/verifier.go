package token

import (
	"slices"
	"sync/atomic"

	"github.com/go-jose/go-jose/v4"
)

const (
	// maxToken is twice what most servers allow for a header's line.
	maxToken = 16 << 10
	// maxTries bounds the signatures checked for one token, where it or the keys have no ID.
	maxTries = 8
	// longestHash is the size of SHA-512, and of SHA-256's block.
	longestHash = 64
)

var (
	sharedAlgorithms = []jose.SignatureAlgorithm{jose.HS256, jose.HS384, jose.HS512}
	allAlgorithms    = append([]jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}, sharedAlgorithms...)
)

// Verifier judges tokens under one Policy. It is safe for concurrent use.
type Verifier struct {
	authority *Authority
	policy    Policy
	source    *source // nil without a JWKS
	seen      atomic.Pointer[cache]
}

// verdict is what a token was found to be, but for its dates.
type verdict struct {
	claims *Claims // nil if it is not believed
	// newerKeys means that keys which the issuer has published since may verify it.
	newerKeys bool
}

// Verify returns the claims of a token that is believed now, or else nil. It keeps no part of text.
func (v *Verifier) Verify(text string) *Claims {
	if text == "" || len(text) > maxToken {
		return nil
	}
	var keys *keySet
	if v.source != nil {
		keys = v.source.await()
	}
	seen := v.cacheFor(keys)
	found, known := seen.get(text)
	if !known {
		found = v.judge(text, keys)
		seen.put(text, found)
	}
	if found.newerKeys {
		v.source.hurry()
	}
	if found.claims == nil || !found.claims.holdAt(v.authority.cfg.now()) {
		return nil
	}
	return found.claims
}

// WouldWait reports whether Verify would wait for the first keys.
func (v *Verifier) WouldWait() bool { return v.source != nil && v.source.isAwaited() }

// cacheFor forgets all that other keys have verified, so that a withdrawn key takes its tokens with it.
func (v *Verifier) cacheFor(keys *keySet) *cache {
	seen := v.seen.Load()
	if seen != nil && seen.keys == keys {
		return seen
	}
	fresh := newCache(keys)
	v.seen.CompareAndSwap(seen, fresh)
	return fresh
}

func (v *Verifier) judge(text string, keys *keySet) verdict {
	signed, err := jose.ParseSignedCompact(text, allAlgorithms)
	if err != nil {
		return verdict{}
	}
	claims := parseClaims(signed.UnsafePayloadWithoutVerification(), v.policy)
	if claims == nil || v.authority.trusting {
		return verdict{claims: claims}
	}
	header := signed.Signatures[0].Header
	isShared := slices.Contains(sharedAlgorithms, jose.SignatureAlgorithm(header.Algorithm))
	var candidates []any
	if isShared {
		candidates = v.secrets()
	} else {
		candidates = keys.candidates(header)
	}
	for _, key := range candidates {
		if _, err := signed.Verify(key); err == nil {
			return verdict{claims: claims}
		}
	}
	return verdict{newerKeys: !isShared && v.source != nil}
}

// secrets pads the secret with zeros, as HMAC does anyway: go-jose takes none that is shorter than the hash.
func (v *Verifier) secrets() []any {
	secret := v.authority.cfg.Secret
	if secret == "" {
		return nil
	}
	padded := make([]byte, max(len(secret), longestHash))
	copy(padded, secret)
	return []any{padded}
}

// Problem says why tokens cannot be verified as they should, or is nil.
func (v *Verifier) Problem() error {
	switch {
	case v.source != nil:
		return v.source.state.Load().problem
	case v.authority.cfg.Secret == "" && !v.authority.trusting:
		return ErrNoMeans
	}
	return nil
}
