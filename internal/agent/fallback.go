package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// fallbackAfter gives a console that is up the time to answer, so that a healthy start
// never serves on stale rules. It is less than guard.New waits for its first rules.
const fallbackAfter = 2 * time.Second

// fallbackJob reads the fallback rules now, so that a mistake in them shows at
// every start and not first in an outage. The job enforces them if nothing else comes.
func (a *Agent) fallbackJob() (func(context.Context), error) {
	if a.cfg.FallbackFile == "" {
		return func(context.Context) {}, nil
	}
	if a.cfg.RuleFile != "" {
		return nil, errors.New("fallback rules stand in for releases, so they cannot be given with a rule file")
	}
	set, identities, err := readRuleFile(a.cfg.FallbackFile, a.cfg.App)
	if err != nil {
		return nil, fmt.Errorf("the fallback rules: %w", err)
	}
	return func(ctx context.Context) {
		if sleep(ctx, fallbackAfter) {
			a.fallBack(set, identities)
		}
	}, nil
}

// fallBack leaves the problems of other sources as they are: they say why it was needed.
func (a *Agent) fallBack(set *rules.Set, identities rules.Identities) {
	a.applying.Lock()
	defer a.applying.Unlock()
	if a.state().live != nil {
		return
	}
	why := a.Ready()
	a.cfg.Engine.SetSource(engine.Source{}) // a release that failed to apply has left its own
	a.cfg.Engine.SetIdentities(identities)
	if err := a.cfg.Enforce(set); err != nil {
		a.setProblem(fromFile, fmt.Errorf("the fallback rules: %s: %w", a.cfg.FallbackFile, err))
		return
	}
	a.update(func(s *state) {
		s.live = &release{rules: set, source: wire.FromFallback}
		a.noteLoaded(s)
	})
	wake(a.released)
	a.log.Warn("on fallback rules until a release arrives", "file", a.cfg.FallbackFile, "why", why)
}

// OnFallback reports whether the rules in force are the fallback rules.
func (a *Agent) OnFallback() bool { return a.state().onFallback() }

func (s state) onFallback() bool { return s.live != nil && s.live.source == wire.FromFallback }
