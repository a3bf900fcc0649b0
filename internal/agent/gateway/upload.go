package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// unwantedPause is how long a client may be silent before an answer stops
// waiting for a body that the upstream seems not to want.
const unwantedPause = time.Second

// upload is a request's body on its way to the upstream, while the answer is awaited or read.
type upload struct {
	stopped  chan struct{}
	stopping atomic.Bool
	problem  *failure // of the client's making
	complete bool
}

// flow is how an upload is getting on.
type flow struct {
	still   time.Duration // since it last moved
	blocked bool          // it waits for the upstream, and not for the client
	closed  bool          // the upstream has closed its side
}

func (u *upload) ended() bool {
	select {
	case <-u.stopped:
		return true
	default:
		return false
	}
}

// startUpload runs send aside, and then ended with its result.
func (x *exchange) startUpload(send func() error, ended func(clientFailed bool, err error)) {
	u := &upload{stopped: make(chan struct{})}
	x.upload = u
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				x.g.logPanic(cause)
				u.problem = errInternal
				err = fmt.Errorf("panic: %v", cause)
			}
			ended(u.problem != nil, err)
			close(u.stopped)
		}()
		err = send()
		u.complete = err == nil
		if errors.As(err, new(sourceError)) && !u.stopping.Load() {
			u.problem = bodyFailure(err)
		}
	}()
}

// acceptedEarly reports whether the upstream has said yes to a body that it does not have yet.
// Any other early answer ends the upload, and a gRPC server may end a call whenever it likes.
func (x *exchange) acceptedEarly() bool {
	return x.upload != nil && !x.upload.ended() &&
		x.res.status >= http.StatusOK && x.res.status < http.StatusMultipleChoices && !x.req.isGRPC()
}

// finishUpload waits until such an upstream has the whole body, or has closed on it.
// The answer's end is held back meanwhile, as many clients stop sending once they have it.
func (x *exchange) finishUpload() *failure {
	unasked := x.req.expectsContinue() && !x.informed
	began := clock()
	for {
		select {
		case <-x.upload.stopped:
			return x.upload.problem
		case <-time.After(watchGap(clock() - began)):
		}
		now := x.upstream.flow()
		switch {
		case now.blocked && now.still > x.route.timeout:
			return errUploadStalled
		case !now.blocked && now.still > unwantedPause && (now.closed || unasked):
			return nil
		}
	}
}
