package gateway

import (
	"errors"
	"io"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// passAnswer relays the upstream's answer, whose header is in x.res.
func (x *exchange) passAnswer() bool {
	res := &x.res
	x.judgeHeader()
	// A short answer waits whole, so that the client can still be told of a body that did not arrive.
	if x.acceptedEarly() && res.isShort() {
		if problem := x.finishUpload(); problem != nil {
			return x.giveUp(problem)
		}
	}
	res.fields = x.editAnswer(x.withAdded(res))
	if res.body == nil {
		x.judged.finish()
	} else {
		res.body = &x.judged
		if x.answerIsOpenEnded() {
			x.judged.settle()
		}
	}
	x.answering = true
	err := x.client.answer(res)
	if err != nil && !errors.As(err, new(sourceError)) {
		x.readTail()
	}
	x.hangUp(err == nil)
	if err == nil {
		return true
	}
	x.cause = errClientGone
	upstreamBrokeOff := errors.As(err, new(sourceError)) && x.clientFault(err) == nil
	if upstreamBrokeOff {
		x.cause = err
		x.endpoint.logFailure(err)
		x.call.Answered(engine.Failure, engine.Now())
	}
	x.judged.finish()
	return false
}

// judgeHeader tells the rules what the answer's header says, and readies x.judged for the rest.
func (x *exchange) judgeHeader() {
	res := &x.res
	trailersFollow := res.body != nil && res.length == unknownLength && res.upgrade == ""
	x.chargeByHeader(trailersFollow)
	x.judged = judgedBody{body: res.body, x: x, outcome: res.outcome(x.req.isGRPC()), answeredAt: engine.Now()}
	if trailersFollow && x.call.AwaitsCost() && !x.route.CancelOnHangUp {
		x.tail.want()
	}
}

// answerIsOpenEnded reports whether the answer may go on, and fall silent, for as long as it likes.
func (x *exchange) answerIsOpenEnded() bool {
	return x.res.length == unknownLength &&
		(x.res.upgrade != "" || x.req.isGRPC() || strings.HasPrefix(x.res.fields.get("Content-Type"), "text/event-stream"))
}

// judgedBody holds back a call's outcome in case its body breaks off, but no
// longer than settleAfter. It finishes the call before the last bytes go out,
// so that a client who has its answer never finds its own place still taken.
type judgedBody struct {
	body
	x          *exchange
	outcome    engine.Outcome // by the header
	answeredAt int64
	hasContent bool
}

// settleAfter keeps a long download from hiding its outcome from breakers until it ends.
const settleAfter = int64(time.Second)

func (b *judgedBody) settle() { b.x.call.Answered(b.outcome, b.answeredAt) }

// judgeTrailers catches a gRPC call whose server sent its header early, and then failed with no message.
func (b *judgedBody) judgeTrailers() {
	if b.outcome == engine.Success && !b.hasContent && b.x.req.isGRPC() && hasGRPCFailure(b.trailers()) {
		b.settle()
		b.x.call.FailedAfterAll(engine.Now())
	}
}

func (b *judgedBody) finish() {
	b.settle()
	b.x.chargeBrokenOff()
	b.x.call.Finish(b.outcome, engine.Now())
}

func (b *judgedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.hasContent = b.hasContent || n > 0
	if errors.Is(err, io.EOF) {
		if b.x.acceptedEarly() {
			if problem := b.x.finishUpload(); problem != nil {
				return 0, problem
			}
		}
		b.x.chargeByTrailers(b.body)
		b.judgeTrailers()
		b.finish()
	} else if err == nil && engine.Now()-b.answeredAt > settleAfter {
		b.settle()
	}
	return n, err
}
