package decide

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/engine"
)

// maxBody leaves room for the headers of a request, and a short body.
const maxBody = 2 * gateway.MaxHeaderBytes

// The statuses that can end a call.
const (
	lowestStatus  = 100
	highestStatus = 599
)

// checked is a call to /check. It owns its text, as a ticket outlives the exchange.
type checked struct {
	call     engine.Call
	question question
	asked    asked
}

var checks = sync.Pool{New: func() any { return new(checked) }}

func (c *checked) recycle() {
	c.question = question{Args: c.question.Args[:0]}
	checks.Put(c)
}

// decision is the answer of /check. Times are in seconds, rounded up.
type decision struct {
	Allowed    bool   `json:"allowed"`
	Ticket     string `json:"ticket,omitzero"`
	Rule       string `json:"rule,omitzero"`
	Status     int    `json:"status,omitzero"`
	Message    string `json:"message,omitzero"`
	RetryAfter int64  `json:"retryAfter,omitzero"`
}

// check decides a call that code is about to make.
func (s *Server) check(x gateway.Exchange) bool {
	c := checks.Get().(*checked)
	q := &c.question
	err := readJSON(x, q)
	if err == nil {
		err = c.asked.read(q)
	}
	if err != nil {
		c.recycle()
		return failFor(x, err)
	}
	c.asked.id = x.ID()
	entry := engine.Entry{
		Resource: q.Resource, Inbound: true, HTTP: q.Path != "", Origin: q.Origin, Chain: q.Chain, Cost: int(q.Cost), Request: &c.asked,
	}
	verdict := s.engine.Enter(&c.call, &entry, engine.Now())
	stillThere := x.Await(&c.call, verdict)
	c.asked.decided()
	if !stillThere {
		c.abandon()
		return x.Abandon()
	}
	needsTicket := verdict.Refusal == nil && c.call.NeedsOutcome()
	c.call.Headers(func(name, value string) {
		if name == "Content-Type" || name == "Location" { // those belong to the refusal's own body
			return
		}
		if needsTicket { // whose call may be ended and used again before the answer is out
			value = strings.Clone(value)
		}
		x.AddHeader(name, value)
	})

	switch refusal := verdict.Refusal; {
	case refusal != nil:
		x.RefusedBy(refusal.Rule)
		defer c.recycle() // the headers are in its memory
		refused := decision{Rule: refusal.Rule, Status: refusal.Status, Message: refusal.Message, RetryAfter: engine.Seconds(verdict.RetryAfter)}
		return answerWith(x, &refused)
	case needsTicket:
		return s.allowWithTicket(x, c)
	}
	defer c.recycle()
	c.call.LetGo(engine.Now())
	return answerJSON(x, plainlyAllowed)
}

var plainlyAllowed = []byte(`{"allowed":true}`)

func (s *Server) allowWithTicket(x gateway.Exchange, c *checked) bool {
	ticket := s.tickets.issue(c)
	if ticket == "" {
		c.call.Charge(engine.Answer{}, engine.Now()) // its work never began, so no countWhen counts it
		c.abandon()
		message := fmt.Sprintf("%d tickets are out, which is the most; hand each back to /done", s.tickets.atMost)
		return s.misconfigured(x, http.StatusServiceUnavailable, message)
	}
	delivered := answerWith(x, &decision{Allowed: true, Ticket: ticket})
	if !delivered {
		s.tickets.abandon(ticket)
	}
	return delivered
}

// done ends the call that a ticket stands for.
func (s *Server) done(x gateway.Exchange) bool {
	var r report
	err := readJSON(x, &r)
	switch {
	case err != nil:
		return failFor(x, err)
	case r.Ticket == "":
		return x.Fail(http.StatusBadRequest, `"ticket" is required; a call that got none from /check needs no /done`)
	case r.Status != 0 && (r.Status < lowestStatus || r.Status > highestStatus):
		return x.Fail(http.StatusBadRequest, `"status" must be an HTTP status, such as 200, or 500 for a failure`)
	}
	if !strings.HasPrefix(r.Ticket, s.tickets.issuer) {
		return s.misconfigured(x, http.StatusNotFound, foreignTicket)
	}
	c := s.tickets.redeem(r.Ticket)
	if c == nil {
		return x.Fail(http.StatusNotFound, "no such ticket is out: it was handed back, or has timed out")
	}
	c.finish(&r)
	c.recycle()
	return answerJSON(x, noted)
}

const foreignTicket = "no such ticket is out: it is from before a restart, or another instance's; " +
	"a load balancer must send /done where it sent /check"

var noted = []byte(`{}`)

func (c *checked) finish(r *report) {
	outcome := engine.Success
	if r.Status >= http.StatusInternalServerError {
		outcome = engine.Failure
	}
	answer := engine.Answer{Status: cmp.Or(int(r.Status), http.StatusOK)}
	if r.Cost != nil {
		answer.Cost = int64(*r.Cost)
		answer.HasCost = true
	}
	now := engine.Now()
	c.call.Charge(answer, now)
	c.call.Finish(outcome, now)
}

func readJSON(x gateway.Exchange, into any) error {
	body, err := x.ReadBody(maxBody)
	if err != nil {
		return err
	}
	return decode(body, into)
}

func failFor(x gateway.Exchange, err error) bool {
	if errors.Is(err, gateway.ErrLongBody) {
		return x.Fail(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d KiB", maxBody>>10))
	}
	return x.Fail(http.StatusBadRequest, err.Error())
}

func answerWith(x gateway.Exchange, d *decision) bool {
	content, _ := json.Marshal(d) // a valid rule's name is valid text
	return answerJSON(x, content)
}

func answerJSON(x gateway.Exchange, content []byte) bool {
	x.AddHeader("Content-Type", "application/json")
	return x.Answer(http.StatusOK, content)
}
