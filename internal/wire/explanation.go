package wire

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Explanation is what a request meets in a rule set, had nothing been counted yet.
type Explanation struct {
	Malformed bool      `json:"malformed,omitempty"` // its path is refused before any rule
	Preflight bool      `json:"preflight,omitempty"` // the gateway answers it by the route's cors, under no rule
	Route     string    `json:"route,omitempty"`
	Groups    []string  `json:"groups"`
	Rules     []Meeting `json:"rules"` // access lists first, then limits, breakers and system rules
	RefusedBy string    `json:"refusedBy,omitempty"`
	Status    int       `json:"status,omitempty"` // of that refusal
}

// Meeting is what one rule makes of a request.
type Meeting struct {
	Rule     string     `json:"rule"`
	Kind     rules.Kind `json:"kind"`
	Resource string     `json:"resource"`
	Shadow   bool       `json:"shadow,omitempty"`
	Effect   Effect     `json:"effect"`
	KeyID
	// Threshold is the one that a limit holds this key to: an exception's, if Exception is set.
	Threshold   *float64  `json:"threshold,omitempty"`
	Exception   bool      `json:"exception,omitempty"`
	Tier        string    `json:"tier,omitempty"` // whose threshold it is
	BannedUntil time.Time `json:"bannedUntil,omitzero"`
	UsedUp      bool      `json:"usedUp,omitempty"` // the key has nothing left of this quota
}

// Effect sums a Meeting up.
type Effect string

// The effects.
const (
	EffectCounts      Effect = "counts"  // a limit, breaker or system rule, which refuses as its state has it
	EffectAdmits      Effect = "admits"  // an access list
	EffectRefuses     Effect = "refuses" // always, or for as long as the key is banned or its quota is used up
	EffectCharges     Effect = "charges" // it counts toward a limit on another resource
	EffectOtherCaller Effect = "other-caller"
	EffectOtherKey    Effect = "other-key" // the key is missing, or filtered out
)
