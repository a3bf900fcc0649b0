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

// link keeps a session with some server of the cluster. Nacos wants one for configuration and one for naming.
type link struct {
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

func newLink(module, namespace string, servers []server, account *account) *link {
	l := &link{
		module: module, namespace: namespace, servers: servers, account: account,
		next: rand.IntN(len(servers)), wakers: map[chan struct{}]key{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

func (l *link) close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.followers.Wait()
}

func (l *link) live() *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.ctx.Err() != nil {
		return nil
	}
	return l.current
}

// session returns the live session, or else opens one; callers share that attempt.
func (l *link) session(ctx context.Context) (*session, error) {
	if s := l.live(); s != nil {
		return s, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-l.dialing.DoChan("", func() (any, error) { return l.connect() }):
		s, _ := result.Val.(*session)
		return s, result.Err
	}
}

func (l *link) connect() (s *session, err error) {
	if s = l.live(); s != nil {
		return s, nil
	}
	for range l.servers {
		l.next = (l.next + 1) % len(l.servers)
		if s, err = l.open(l.ctx, l.servers[l.next]); err == nil {
			break
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current, l.lastErr = s, err
	return s, err
}

// call makes a request on whichever session is live.
func (l *link) call(ctx context.Context, request rpc_request.IRequest, response any) error {
	s, err := l.session(ctx)
	if err != nil {
		return err
	}
	return l.callOn(ctx, s, request, response)
}

// callOn makes a request on s, and ends s if it no longer works.
func (l *link) callOn(ctx context.Context, s *session, request rpc_request.IRequest, response any) error {
	err := l.sendSigned(ctx, s, request, response)
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	}
	if _, answered := errors.AsType[*refusal](err); err != nil && !answered || refusedWith(err, codeUnregistered) {
		s.end()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", s.server.name, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastErr = err; refusedWith(err, codeNotFound) {
		l.lastErr = nil
	}
	return err
}

// sendSigned signs in again if the token is refused, as it is once the server's key has changed.
func (l *link) sendSigned(ctx context.Context, s *session, request rpc_request.IRequest, response any) error {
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
	token := l.account.token(ctx, s.server)
	err := sendWith(token)
	if l.account.username == "" || !refusedWith(err, codeForbidden) {
		return err
	}
	token, err = l.account.replace(ctx, s.server, token)
	if err != nil {
		// Still a refusal, so the session lives on, and with it what is registered.
		return &refusal{code: codeForbidden, login: err}
	}
	return sendWith(token)
}

func (l *link) wake(changed key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for waker, k := range l.wakers {
		if k == changed {
			select {
			case waker <- struct{}{}:
			default:
			}
		}
	}
}

// follow runs step in one goroutine: now, after each push about k, on each new
// session, and every so often. The channel closes when ctx or the link has ended.
func (l *link) follow(ctx context.Context, k key, step func(context.Context, *session) error) <-chan struct{} {
	waker, done := make(chan struct{}, 1), make(chan struct{})
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		close(done)
		return done
	}
	l.wakers[waker] = k
	l.followers.Go(func() {
		defer close(done)
		ctx, cancel := until(ctx, l.ctx)
		defer cancel()
		l.repeat(ctx, slog.With("module", l.module, "group", k.group, "name", k.name), waker, step)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.wakers, waker)
	})
	return done
}

func (l *link) repeat(ctx context.Context, log *slog.Logger, waker <-chan struct{}, step func(context.Context, *session) error) {
	for failing := false; ; {
		s, err := l.session(ctx)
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
