package agent

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// usagePatience is how long rules wait for the usage that they go by.
	usagePatience = 3 * time.Second
	// An urgent exchange is followed by a rest, in which more bids gather, so a busy console is asked less often.
	restPerExchange = 2
	longestRest     = 100 * time.Millisecond
	// One that fails is tried again, for about as long as a call waits.
	urgentTries = 10
	urgentRetry = 50 * time.Millisecond
	// maxUsageAnswer is well above what a console sends at once.
	maxUsageAnswer = 64 << 20

	problemUsage = "usage"
)

// usageLink is the state of the exchange of usage with the console.
type usageLink struct {
	exchanging sync.Mutex
	unsaved    atomic.Bool // the engine has heard news
}

// shareUsage has the engine's long cluster limits go through the console. It comes before any rules or saved counts.
func (a *Agent) shareUsage() {
	a.cfg.Engine.ShareUsage()
	enforce, isFirst := a.cfg.Enforce, true
	a.cfg.Enforce = func(set *rules.Set) error {
		// An instance that joins, or has had no use for usage, learns what is spent before it decides by it.
		if isFirst || !a.cfg.Engine.UsageDue() {
			a.learnUsage(set)
		}
		isFirst = false
		return enforce(set)
	}
}

func (a *Agent) learnUsage(set *rules.Set) {
	if a.cfg.Engine.WouldPool(set) {
		ctx, cancel := context.WithTimeout(context.Background(), usagePatience)
		defer cancel()
		_ = a.exchangeUsage(ctx) // keepUsage tries again, and says why it cannot
	}
}

// keepUsage exchanges usage each second while any limit needs it, at once when a call waits for that, and a last time when ctx ends.
func (a *Agent) keepUsage(ctx context.Context) {
	tick := time.NewTicker(engine.UsageEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			a.reportUsage(ctx)
		case <-a.cfg.Engine.UsageUrgent():
			a.reportUrgently(ctx)
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.Background(), leaveWithin)
			defer cancel()
			a.reportUsage(last) // any report that was cut off
			a.reportUsage(last)
			return
		}
	}
}

func (a *Agent) reportUrgently(ctx context.Context) {
	for range urgentTries {
		began := time.Now()
		if a.reportUsage(ctx) {
			sleep(ctx, min(restPerExchange*time.Since(began), longestRest))
			return
		}
		if !sleep(ctx, urgentRetry) {
			return
		}
	}
}

func (a *Agent) reportUsage(ctx context.Context) (ok bool) {
	e := a.cfg.Engine
	if e.HandedOver() && a.spentIn != nil {
		a.saveSpent(0)
	}
	a.closeUsage()
	var err, problem error
	if e.UsageDue() {
		err = a.exchangeUsage(ctx)
		// Without a link, that is the problem to show.
		if err != nil && ctx.Err() == nil && a.Connected() {
			problem = fmt.Errorf("cannot share usage with the console, so each instance keeps to its part of what was left: %w", err)
		}
	}
	a.setProblem(problemUsage, problem)
	return err == nil
}

// closeUsage waits for any answer that is under way, which must not be taken to cover the new report.
func (a *Agent) closeUsage() {
	a.usage.exchanging.Lock()
	defer a.usage.exchanging.Unlock()
	a.cfg.Engine.CloseUsage(engine.Now())
}

// exchangeUsage goes on until the engine is in step with the console.
func (a *Agent) exchangeUsage(ctx context.Context) error {
	a.usage.exchanging.Lock()
	defer a.usage.exchanging.Unlock()
	for inStep := false; !inStep; {
		up, sentAt := a.cfg.Engine.NextUsage(), engine.Now()
		down, err := a.postUsage(ctx, &up)
		if err != nil {
			return err
		}
		inStep = a.cfg.Engine.TakeUsage(&up, down, sentAt, engine.Now())
		if len(down.Batches) > 0 {
			a.usage.unsaved.Store(true)
		}
	}
	return nil
}

func (a *Agent) postUsage(ctx context.Context, up *wire.UsageUp) (*wire.UsageDown, error) {
	body, err := jsonv2.Marshal(up)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, maxSilence)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.cfg.Console+wire.UsagePath(a.cfg.App), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.cfg.Token)
	request.Header.Set("Content-Type", "application/json")
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", answer.Status)
	}
	down := new(wire.UsageDown)
	return down, jsonv2.UnmarshalRead(io.LimitReader(answer.Body, maxUsageAnswer), down)
}
