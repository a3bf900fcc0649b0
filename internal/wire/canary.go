package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// A Canary is a second rule set in a release, for some of the instances. It is an annex of
// the envelope, so an instance that does not know of canaries enforces the stable rules.
type Canary struct {
	Plan int64 `json:"plan"`
	Choice
	// Since is the release that began it.
	Since int64 `json:"since"`
	// Until is when it ends by itself, if it does.
	Until time.Time `json:"until,omitzero"`
	// Stages give its rules by how they differ from the stable ones, so that a large app's envelope does not double.
	Stages []Stage `json:"stages"`
}

// A Stage holds from when Ended of the release's Ends are over, until the next stage.
type Stage struct {
	Ended   int               `json:"ended,omitempty"`
	Changes []rules.Amendment `json:"changes"`
}

// A Choice names instances by their labels, or else by their IDs.
type Choice struct {
	Labels    Labels   `json:"labels,omitempty"`
	Instances []string `json:"instances,omitempty"`
}

// Takes reports whether an instance is one of those chosen.
func (c Choice) Takes(id string, s Side) bool {
	switch {
	case !s.TakesCanary:
		return false
	case len(c.Labels) > 0:
		return s.Labels.Include(c.Labels)
	}
	return slices.Contains(c.Instances, id)
}

// Side is the part of an instance's status that bears on canaries.
type Side struct {
	Labels      Labels `json:"labels,omitempty"`
	TakesCanary bool   `json:"takesCanary,omitempty" doc:"False for Java apps, token servers, older instances and those on a rule file."`
	Canary      int64  `json:"canary,omitempty" doc:"The plan whose canary it runs."`
	CanaryError string `json:"canaryError,omitempty" doc:"Why it runs the stable rules although it was chosen."`
}

// CanaryFor returns the plan whose canary an instance is to run at a time, or 0.
func (r Release) CanaryFor(id string, s Side, now time.Time) int64 {
	c := r.Canary
	if c == nil || !c.Takes(id, s) {
		return 0
	}
	if !c.Until.IsZero() && !c.Until.After(now) {
		return 0
	}
	return c.Plan
}

// Over returns a release, of which that many ends are over, with the canary's rules in place of the stable ones.
func (c *Canary) Over(stable Release, ended int) (Release, error) {
	var changes []rules.Amendment
	for _, stage := range c.Stages {
		if stage.Ended <= ended {
			changes = stage.Changes
		}
	}
	set, renames, err := stable.Rules.Amend(changes)
	if err != nil {
		return stable, fmt.Errorf("this Sluice cannot read the canary of plan %d, and may need an upgrade: %w", c.Plan, err)
	}
	tried := stable
	tried.Identities = stable.Identities.Next(stable.Rules, set, renames, c.Since)
	tried.Rules = set
	return tried, nil
}
