package web

import (
	"crypto/sha256"
	"net/http"
	"sync"
	"time"
)

// recheckEvery is how long a socket outlives its token or session at most.
const recheckEvery = 10 * time.Second

// A tokenCheck is shared by the sockets that came with one token, or a large fleet would look it up a thousand times a second.
type tokenCheck struct {
	mu     sync.Mutex
	passed time.Time
}

// renew returns when the token was last known to work. It asks verify if that is too long ago.
func (c *tokenCheck) renew(now time.Time, verify func() error) (passed time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.passed) > recheckEvery {
		if err := verify(); err != nil {
			return c.passed, err
		}
		c.passed = now
	}
	return c.passed, nil
}

// watchToken returns what an instance's socket calls with each message. That fails once the token no longer works.
func (s *Server) watchToken(r *http.Request) func() error {
	secret, _ := bearerSecret(r)
	shared, _ := s.tokenChecks.LoadOrStore(sha256.Sum256([]byte(secret)), new(tokenCheck))
	check, _ := shared.(*tokenCheck)
	passed := time.Now()
	verify := func() error {
		_, err := s.bearer(r)
		return err
	}
	return func() (err error) {
		if now := time.Now(); now.Sub(passed) > recheckEvery {
			passed, err = check.renew(now, verify)
		}
		return err
	}
}
