package token

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// fetchEvery, with fetchWithin, lets a withdrawn key live for under a minute.
	fetchEvery  = 45 * time.Second
	fetchWithin = 10 * time.Second
	// betweenFetches is all that tokens with made-up key IDs can do to an issuer.
	betweenFetches = 5 * time.Second
	// firstKeysWithin is how long after its start a source with no keys holds requests up.
	firstKeysWithin = 2 * time.Second
	maxDocument     = 1 << 20
	maxRedirects    = 5
)

var errPlainHTTP = errors.New("it leads from https to plain http")

var client = &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("it redirects too often")
	}
	if via[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errPlainHTTP
	}
	return nil
}}

// source keeps the keys at one address current.
type source struct {
	address string
	cfg     *Config
	state   atomic.Pointer[sourceState]
	settled chan struct{} // closed once there is no more point in waiting for keys
	hurried chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
}

type sourceState struct {
	keys    *keySet // nil until there are some
	saved   []byte  // the same, as Config.Save is given them
	problem error
}

// savedKeys carry a source over a restart.
type savedKeys struct {
	Address string            `json:"address"`
	Keys    []json.RawMessage `json:"keys"`
}

func openSource(address string, cfg *Config) *source {
	ctx, stop := context.WithCancel(context.Background())
	s := &source{
		address: address, cfg: cfg, stop: stop,
		settled: make(chan struct{}), hurried: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	first := new(sourceState)
	var saved savedKeys
	if json.Unmarshal(cfg.Saved, &saved) == nil && saved.Address == address {
		first.keys, first.saved = newKeySet(saved.Keys), cfg.Saved
	}
	s.state.Store(first)
	go s.run(ctx)
	return s
}

func (s *source) close() {
	s.stop()
	<-s.stopped
}

// await returns the keys, or nil if there are none. It waits only at the source's start.
func (s *source) await() *keySet {
	if keys := s.state.Load().keys; keys != nil {
		return keys
	}
	<-s.settled
	return s.state.Load().keys
}

// isAwaited reports whether await would wait.
func (s *source) isAwaited() bool {
	if s.state.Load().keys != nil {
		return false
	}
	select {
	case <-s.settled:
		return false
	default:
		return true
	}
}

// hurry asks for the next fetch to come as soon as it may.
func (s *source) hurry() {
	select {
	case s.hurried <- struct{}{}:
	default:
	}
}

func (s *source) run(ctx context.Context) {
	defer close(s.stopped)
	settle := sync.OnceFunc(func() { close(s.settled) })
	defer settle()
	defer time.AfterFunc(firstKeysWithin, settle).Stop()
	for ctx.Err() == nil {
		s.refresh(ctx)
		settle()
		if s.state.Load().problem != nil {
			s.hurry()
		}
		pause(ctx, s.cfg.between, nil)
		pause(ctx, s.cfg.fetchEvery-s.cfg.between, s.hurried)
	}
}

func pause(ctx context.Context, d time.Duration, until <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-until:
	case <-ctx.Done():
	}
}

// refresh keeps the last keys if it cannot get any. An issuer that publishes none has withdrawn them all.
func (s *source) refresh(ctx context.Context) {
	published, err := s.fetch(ctx)
	if ctx.Err() != nil {
		return
	}
	next := *s.state.Load()
	changed := false
	if err == nil {
		text, _ := json.Marshal(savedKeys{s.address, published}) // they were read as JSON
		changed = !bytes.Equal(text, next.saved)
		if changed {
			next.keys, next.saved = newKeySet(published), text
		}
	}
	next.problem = s.describe(err, next.keys)
	s.state.Store(&next)
	s.cfg.Report(next.problem)
	if changed {
		s.cfg.Saved = next.saved // or a return to this address would bring back the keys of the last run
		s.cfg.Save(next.saved)
	}
}

func (s *source) describe(err error, keys *keySet) error {
	hasKeys := keys != nil && len(keys.keys) > 0
	switch {
	case err != nil && hasKeys:
		return fmt.Errorf("cannot fetch the JWKS at %s, so its last keys stay in use: %w", s.address, err)
	case err != nil:
		return fmt.Errorf("cannot fetch the JWKS at %s, so none of its tokens is verified: %w", s.address, err)
	case !hasKeys:
		return fmt.Errorf("the JWKS at %s has no usable public key for signatures, so none of its tokens is verified", s.address)
	}
	return nil
}

func (s *source) fetch(ctx context.Context) ([]json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchWithin)
	defer cancel()
	doc, err := get(ctx, s.address)
	if err == nil && doc.Keys == nil && doc.KeysURL != "" {
		if isHTTPS(s.address) && !isHTTPS(doc.KeysURL) {
			return nil, errPlainHTTP
		}
		doc, err = get(ctx, doc.KeysURL)
	}
	if err == nil && doc.Keys == nil {
		err = errNotJWKS
	}
	return doc.Keys, err
}

func isHTTPS(address string) bool { return strings.HasPrefix(strings.ToLower(address), "https:") }

// get quotes nothing of the answer's body in an error, as that is shown in the console.
func get(ctx context.Context, address string) (doc document, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return doc, err
	}
	req.Header.Set("Accept", "application/jwk-set+json, application/json")
	res, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return doc, failed.Err // without the address again
	}
	if err != nil {
		return doc, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return doc, fmt.Errorf("it answers with status %d", res.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(res.Body, maxDocument+1))
	switch {
	case err != nil:
		return doc, err
	case len(text) > maxDocument:
		return doc, errors.New("the answer is over 1 MiB")
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &doc); err != nil {
		return document{}, errNotJWKS
	}
	return doc, nil
}
