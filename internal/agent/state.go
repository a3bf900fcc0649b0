package agent

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Besides each source of rules, these can have a problem.
const (
	problemDisk    = "disk"
	problemSpent   = "spent"
	problemBacklog = "backlog"
	problemUnsent  = "unsent counts"
	problemUplink  = "uplink"
	problemNacos   = "nacos link"
	problemPeers   = "peers"
)

var ruleSources = []string{fromFile, fromConsole, fromNacos, fromSnapshot}

// state is what an instance runs. Readers get a copy that never changes.
type state struct {
	key       ed25519.PublicKey
	handovers wire.Handovers // that lead to key
	live      *release       // in force
	saved     *release       // on disk
	problems  map[string]string
	observers []func(wire.Report)
	// clockOffset is how far the console's clock is ahead of this host's.
	clockOffset time.Duration
	// uncounted says why Nacos does not count the instances just now.
	uncounted string

	triedTiers bool   // the tier table has come, or the first try for it has failed
	tierSeq    *int64 // of the table in force
}

func (a *Agent) state() state {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.current
}

func (a *Agent) update(change func(*state)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.current.problems = maps.Clone(a.current.problems)
	change(&a.current)
	wake(a.changed)
}

// setLive records a release, which settles whatever was ignored before it.
func (a *Agent) setLive(r *release) {
	a.update(func(s *state) {
		s.live = r
		a.noteLoaded(s)
		for _, source := range ruleSources {
			delete(s.problems, source)
		}
	})
	a.log.Info("rules in force", "from", r.source, "version", r.version)
	if r.canary != 0 {
		a.log.Info("this instance runs a canary", "plan", r.canary)
	}
	wake(a.unsaved)
	wake(a.released)
}

// setProblem records what is wrong with one part, or with nil that nothing is.
// A problem is logged once, however often it recurs.
func (a *Agent) setProblem(part string, err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	if a.state().problems[part] == text {
		return
	}
	a.update(func(s *state) { s.problems[part] = text })
	if err != nil {
		a.log.Warn(text)
	}
}

func (s state) explain(parts ...string) string {
	var found []string
	for _, part := range parts {
		if text := s.problems[part]; text != "" {
			found = append(found, text)
		}
	}
	return strings.Join(found, "; ")
}

// Status is what the instance tells the console about itself.
func (a *Agent) Status() wire.Status {
	now := a.state()
	problems := now.explain(append(ruleSources, problemKey, problemTokens, problemDisk)...)
	status := wire.Status{Error: problems, Rules: a.ruleStates(now)}
	status.TierSeq = now.tierSeq
	if a.cfg.States != nil {
		status.Rules = slices.Concat(a.cfg.States(), status.Rules)
	}
	status.Side = a.side(now.live)
	status.Placement = a.placement()
	if now.live != nil {
		status.Source = now.live.source
	}
	status.Signing = a.signing(now)
	if now.saved != nil {
		status.Version, status.Seq = now.saved.version, now.saved.seq
	}
	return status
}

// Version is the release in force, saved or not; 0 with none, or with a rule file.
func (a *Agent) Version() int64 {
	if live := a.state().live; live != nil {
		return live.version
	}
	return 0
}

// Rules is the set in force, which is empty until there is one.
func (a *Agent) Rules() *rules.Set {
	if live := a.state().live; live != nil {
		return live.rules
	}
	return new(rules.Set)
}

// Loaded is closed once rules are in force.
func (a *Agent) Loaded() <-chan struct{} { return a.ready }

// Ready returns nil if the instance should be sent traffic, or else why not.
func (a *Agent) Ready() error {
	if a.serving.Err() != nil {
		return errors.New("the instance is stopping")
	}
	now := a.state()
	if closed(a.ready) {
		return nil
	}
	if now.live != nil {
		return errors.New("the tier table is on its way")
	}
	why := now.explain(append(ruleSources, problemKey, problemUplink, problemNacos)...)
	if a.cfg.Nacos != nil {
		if err := a.cfg.Nacos.Err(); err != nil {
			why = strings.TrimPrefix(why+"; "+err.Error(), "; ")
		}
	}
	if why == "" {
		why = "there is no snapshot, and no release has arrived"
	}
	return fmt.Errorf("no rules for app %q: %s", a.cfg.App, why)
}
