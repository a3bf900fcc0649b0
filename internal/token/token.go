// Package token verifies bearer tokens (JWT), by an issuer's published keys or by a
// shared secret. A token is checked once and then remembered, for as long as the keys
// stay the same. Keys are fetched aside: once there are some, no request waits for more,
// at the price that the first tokens under a new key are not believed.
package token

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// minSecret is what RFC 7518 asks for HS256. A shorter secret can be guessed from any one token.
const minSecret = 32

// Policy is what an app's settings ask of a token. An empty field asks nothing.
type Policy struct{ JWKS, Issuer, Audience string }

// Config is an instance's part in verifying. All of it is optional.
type Config struct {
	Secret string
	// Saved is what Save was last given, in an earlier run.
	Saved []byte
	Save  func([]byte)
	// Report is told why tokens cannot be verified as they should, or nil once they can.
	Report func(error)

	// Tests stand in for the system here.
	now                 func() time.Time
	fetchEvery, between time.Duration
}

// Authority gives one instance its verifiers, and keeps their keys current.
type Authority struct {
	cfg      Config
	trusting bool

	mu      sync.Mutex // guards current
	current *Verifier
}

// ErrNoMeans is the problem of a Verifier that has neither keys to fetch nor a secret.
var ErrNoMeans = errors.New("no token can be verified, as settings.jwt has no jwks and the instance has no --jwt-secret")

// New returns an Authority, which must be closed.
func New(cfg Config) (*Authority, error) {
	cfg.Secret = strings.TrimRight(cfg.Secret, "\r\n") // as a file of secrets ends
	if cfg.Secret != "" && len(cfg.Secret) < minSecret {
		return nil, fmt.Errorf("the JWT secret has %d bytes, and needs at least %d: a shorter one can be guessed", len(cfg.Secret), minSecret)
	}
	if cfg.Save == nil {
		cfg.Save = func([]byte) {}
	}
	if cfg.Report == nil {
		cfg.Report = func(error) {}
	}
	if cfg.now == nil {
		cfg.now = time.Now
	}
	cfg.fetchEvery = cmp.Or(cfg.fetchEvery, fetchEvery)
	cfg.between = cmp.Or(cfg.between, betweenFetches)
	return &Authority{cfg: cfg}, nil
}

// Trusting returns an Authority that fetches nothing and takes every signature for good. It is for explaining rules, never for traffic.
func Trusting() *Authority {
	a, _ := New(Config{}) // only a secret can be at fault
	a.trusting = true
	return a
}

// Follow returns the verifier for a policy, which takes the place of the last. needed says whether any rule reads a token.
func (a *Authority) Follow(policy Policy, needed bool) *Verifier {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == nil || a.current.policy != policy {
		a.current = &Verifier{authority: a, policy: policy, source: a.sourceFor(policy.JWKS)}
	}
	if a.current.source == nil {
		var problem error
		if needed {
			problem = a.current.Problem()
		}
		a.cfg.Report(problem)
	}
	return a.current
}

// sourceFor keeps the source that there is, and so its keys, if the address is the same. It needs a.mu.
func (a *Authority) sourceFor(address string) *source {
	if a.current != nil && a.current.source != nil {
		if a.current.source.address == address {
			return a.current.source
		}
		a.current.source.close()
	}
	if address == "" || a.trusting {
		return nil
	}
	return openSource(address, &a.cfg)
}

// Close stops fetching keys. Verifiers go on with those that they have.
func (a *Authority) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sourceFor("")
}

// FromHeader returns the token in a value of Authorization. Many services take one with no scheme before it.
func FromHeader(value string) string {
	const scheme = "Bearer"
	if len(value) > len(scheme) && strings.EqualFold(value[:len(scheme)], scheme) {
		value = value[len(scheme):]
	}
	return strings.TrimSpace(value)
}
