package nacos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"golang.org/x/sync/singleflight"
)

const (
	callTimeout = 10 * time.Second
	// Alibaba's server on Derby can take over ten seconds to store or delete a large entry.
	writeTimeout = time.Minute
	pollEvery    = 3 * time.Second // makes up for a lost push, and notices a dead connection
	retryAfter   = time.Second
)

// key names a configuration or a service.
type key struct{ group, name string }

// sessionKeeper keeps a session with some server of the cluster. Nacos wants one for configuration and one for naming.
type sessionKeeper struct {
	module, namespace string
	servers           []server
	account           *account
	ctx               context.Context // ends at close
	cancel            context.CancelFunc
	dialing           singleflight.Group
	next              int // the server to try first; guarded by dialing
	followers         sync.WaitGroup

	mu      sync.Mutex
	current *session
	lastErr error
	wakers  map[chan struct{}]key
}

func newSessionKeeper(module, namespace string, servers []server, account *account) *sessionKeeper {
	k := &sessionKeeper{
		module: module, namespace: namespace, servers: servers, account: account,
		next: rand.IntN(len(servers)), wakers: map[chan struct{}]key{},
	}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	return k
}

func (k *sessionKeeper) close() {
	k.mu.Lock()
	k.cancel()
	k.mu.Unlock()
	k.followers.Wait()
}

func (k *sessionKeeper) live() *session {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current == nil || k.current.ctx.Err() != nil {
		return nil
	}
	return k.current
}

// session returns the live session, or else opens one; callers share that attempt.
func (k *sessionKeeper) session(ctx context.Context) (*session, error) {
	if s := k.live(); s != nil {
		return s, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-k.dialing.DoChan("", func() (any, error) { return k.connect() }):
		s, _ := result.Val.(*session)
		return s, result.Err
	}
}

func (k *sessionKeeper) connect() (s *session, err error) {
	if s = k.live(); s != nil {
		return s, nil
	}
	for range k.servers {
		k.next = (k.next + 1) % len(k.servers)
		if s, err = k.open(k.ctx, k.servers[k.next]); err == nil {
			break
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current, k.lastErr = s, err
	return s, err
}

// call makes a request on whichever session is live.
func (k *sessionKeeper) call(ctx context.Context, request rpc_request.IRequest, response any) error {
	s, err := k.session(ctx)
	if err != nil {
		return err
	}
	return k.callOn(ctx, s, request, response)
}

// callOn makes a request on s, and ends s if it no longer works.
func (k *sessionKeeper) callOn(ctx context.Context, s *session, request rpc_request.IRequest, response any) error {
	err := k.sendSigned(ctx, s, request, response)
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	}
	if _, answered := errors.AsType[*refusal](err); err != nil && !answered || refusedWith(err, codeUnregistered) {
		s.end()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", s.server.name, err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.lastErr = err; refusedWith(err, codeNotFound) {
		k.lastErr = nil
	}
	return err
}

// sendSigned signs in again if the token is refused, as it is once the server's key has changed.
func (k *sessionKeeper) sendSigned(ctx context.Context, s *session, request rpc_request.IRequest, response any) error {
	timeout := callTimeout
	switch request.(type) {
	case *rpc_request.ConfigPublishRequest, *rpc_request.ConfigRemoveRequest:
		timeout = writeTimeout
	}
	sendWith := func(token string) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if token != "" {
			request.PutAllHeaders(map[string]string{constant.KEY_ACCESS_TOKEN: token})
		}
		return s.send(ctx, request, response)
	}
	token := k.account.token(ctx, s.server)
	err := sendWith(token)
	if k.account.username == "" || !refusedWith(err, codeForbidden) {
		return err
	}
	token, err = k.account.replace(ctx, s.server, token)
	if err != nil {
		// Still a refusal, so the session lives on, and with it what is registered.
		return &refusal{code: codeForbidden, login: err}
	}
	return sendWith(token)
}

func (k *sessionKeeper) wake(changed key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for waker, watched := range k.wakers {
		if watched == changed {
			select {
			case waker <- struct{}{}:
			default:
			}
		}
	}
}

// A step is one round of following something.
type step func(context.Context, *session) error

// follow runs step in one goroutine: now, after each push about watched, on each new
// session, and every so often. The channel closes when ctx or the keeper has ended.
func (k *sessionKeeper) follow(ctx context.Context, watched key, step step) <-chan struct{} {
	return k.followReporting(ctx, watched, step, func(error) {})
}

// followReporting is follow, and calls failed each time that step fails or has no session to run on.
func (k *sessionKeeper) followReporting(ctx context.Context, watched key, step step, failed func(error)) <-chan struct{} {
	waker, done := make(chan struct{}, 1), make(chan struct{})
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ctx.Err() != nil {
		close(done)
		return done
	}
	k.wakers[waker] = watched
	k.followers.Go(func() {
		defer close(done)
		ctx, cancel := until(ctx, k.ctx)
		defer cancel()
		k.repeat(ctx, slog.With("module", k.module, "group", watched.group, "name", watched.name), waker, step, failed)
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.wakers, waker)
	})
	return done
}

func (k *sessionKeeper) repeat(ctx context.Context, log *slog.Logger, waker <-chan struct{}, step step, failed func(error)) {
	for failing := false; ; {
		s, err := k.session(ctx)
		if err == nil {
			err = step(ctx, s)
		}
		if ctx.Err() != nil {
			return
		}
		var ended <-chan struct{}
		pause := retryAfter/2 + rand.N(retryAfter) // a fleet must not come back all at once
		if err == nil {
			ended, pause = s.ctx.Done(), pollEvery
		} else {
			failed(err)
		}
		switch {
		case err != nil && !failing:
			log.Warn("cannot use Nacos; retrying", "err", err)
		case err == nil && failing:
			log.Info("Nacos works again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-waker:
		case <-ended:
		case <-time.After(pause):
		}
	}
}
