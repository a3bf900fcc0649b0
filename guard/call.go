package guard

import (
	"context"
	"errors"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// Do runs fn if the rules of resource admit it, and otherwise returns a *Refusal.
// Keys such as arg:0 read args.
func Do[T any](ctx context.Context, g *Guard, resource string, fn func(context.Context) (T, error), args ...string) (T, error) {
	result, _, err := run(ctx, g, &engine.Entry{Resource: resource, NoHeaders: true}, args, fn, nil)
	return result, err
}

// Call is a guarded call with more to say than Do takes. Only Resource is required.
type Call[T any] struct {
	Resource string
	// Cost is the number of permits that the call takes; 0 means 1.
	Cost int
	// OnRefusal answers in place of a call that was refused.
	OnRefusal func(context.Context, *Refusal) (T, error)
	// Fallback answers in place of a call that failed, and of one that was refused
	// if there is no OnRefusal. Breakers still count the failure.
	Fallback func(context.Context, error) (T, error)
	// Expected picks out the errors that are answers, such as "not found". They
	// count as successes, and are returned as they are.
	Expected func(error) bool
}

// Do runs fn if the rules admit it. A panic in fn counts as a failure, and goes on.
func (c Call[T]) Do(ctx context.Context, g *Guard, fn func(context.Context) (T, error), args ...string) (T, error) {
	result, end, err := run(ctx, g, &engine.Entry{Resource: c.Resource, Cost: c.Cost, NoHeaders: true}, args, fn, c.Expected)
	switch {
	case end == refused && c.OnRefusal != nil:
		refusal, _ := errors.AsType[*Refusal](err)
		return c.OnRefusal(ctx, refusal)
	case end != answered && c.Fallback != nil:
		return c.Fallback(ctx, err)
	}
	return result, err
}

type ending uint8

const (
	failed ending = iota
	answered
	refused
)

func run[T any](
	ctx context.Context, g *Guard, e *engine.Entry, args []string, fn func(context.Context) (T, error), expected func(error) bool,
) (result T, end ending, err error) {
	p, outcome := passes.Get().(*Pass), Failure
	defer func() {
		p.Done(outcome)
		passes.Put(p)
	}()
	if ctx, err = g.enter(ctx, p, e, args); err != nil {
		if p.verdict.Refusal != nil {
			end = refused
		}
		return result, end, err
	}
	if result, err = fn(ctx); err == nil || expected != nil && expected(err) {
		outcome = Success
		return result, answered, err
	}
	outcome = OutcomeOf(err)
	if refusal, further := errors.AsType[*Refusal](err); further { // which is an answer, and no hang-up
		p.Charge(refusal.Status, nil)
	}
	return result, failed, err
}
