package gateway

import (
	"net/http"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// This file tells the limits with countWhen or costFrom how a call was answered.

// Get implements engine.AnswerHeader.
func (fs *fields) Get(name string) string { return fs.get(name) }

// chargeByHeader is for the upstream's answer, before the route has edited it. Trailers may have more to say.
func (x *exchange) chargeByHeader(trailersFollow bool) {
	if !x.call.AwaitsAnswer() {
		return
	}
	answer := engine.Answer{Status: x.res.status, Header: &x.res.fields, More: trailersFollow}
	if x.speaksGRPC() {
		status, said := grpcStatusIn(x.res.fields)
		if !said {
			// The header's fields are gone when the trailers come, and one of them may be the cost.
			x.res.fields.addTo(x.keptHeader(), canonicalKey)
			return
		}
		answer.Status = status
	}
	x.call.Charge(answer, engine.Now())
}

// chargeByTrailers is for an answer that has been read to its end.
func (x *exchange) chargeByTrailers(source body) {
	if !x.call.AwaitsAnswer() {
		return
	}
	trailers := source.trailers()
	trailers.addTo(x.keptHeader(), canonicalKey)
	answer := engine.Answer{Status: x.res.status, Header: x.keptHeader()}
	if x.speaksGRPC() {
		status, said := grpcStatusIn(trailers)
		answer.Status, answer.Abandoned = status, !said
	}
	x.call.Charge(answer, engine.Now())
}

// chargeBrokenOff is for an answer whose trailers never came. Its header may have said what it costs.
func (x *exchange) chargeBrokenOff() {
	if x.call.AwaitsAnswer() {
		x.call.Charge(engine.Answer{Abandoned: true, Header: x.kept}, engine.Now())
	}
}

func (x *exchange) keptHeader() http.Header {
	if x.kept == nil {
		x.kept = http.Header{}
	}
	return x.kept
}

// speaksGRPC goes by the answer too, as a caller can put any content type on its request.
func (x *exchange) speaksGRPC() bool { return x.req.isGRPC() && x.res.status == http.StatusOK }

func grpcStatusIn(fs fields) (status int, said bool) {
	code, err := strconv.Atoi(fs.get("Grpc-Status"))
	return engine.StatusOfGRPC(code), err == nil
}

// chargeFailure is for an answer of the gateway's own. A client that breaks off a call which the upstream may have seen keeps its charge.
func (x *exchange) chargeFailure(problem *failure) {
	if x.call.AwaitsAnswer() {
		abandoned := x.endpoint != nil && (x.left || problem.status < http.StatusInternalServerError)
		x.call.Charge(engine.Answer{Status: problem.status, Abandoned: abandoned}, engine.Now())
	}
}
