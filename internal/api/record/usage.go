package record

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// ResetUsage is the action of setting a key's count back to nothing.
const ResetUsage Action = "reset-usage"

// Usage is what one key has used of an app's quotas.
type Usage struct {
	Limits []LimitUsage `json:"limits"`
}

// LimitUsage is one count of one limit.
type LimitUsage struct {
	Rule        string    `json:"rule"`
	Key         string    `json:"key,omitempty" doc:"A secret key is given as its hash."`
	Within      string    `json:"within,omitempty" doc:"The resource or the caller, for a limit that counts each apart."`
	Tier        string    `json:"tier,omitempty"`
	TierBy      string    `json:"tierBy,omitempty" doc:"Where each request gives its tier. Threshold and remaining are then those of no tier."`
	Threshold   float64   `json:"threshold"`
	Used        int64     `json:"used"`
	Remaining   int64     `json:"remaining"`
	ResetsAt    time.Time `json:"resetsAt" doc:"When nothing that is used now counts any more."`
	BannedUntil time.Time `json:"bannedUntil,omitzero" doc:"When the key's ban ends. A limit that is no quota is listed only during one, as spent."`
}

// UsageReset sets a key's count back to nothing.
type UsageReset struct {
	Rule   string `json:"rule" jsonschema:"required"`
	Key    string `json:"key,omitempty" doc:"The key, or its hash. Leave it out for a limit with no key."`
	Reason string `json:"reason" jsonschema:"required"`
}

// KeyUsage is all that the console knows of one key.
type KeyUsage struct {
	Key             string     `json:"key,omitempty" doc:"Given as its hash if it may be a credential."`
	Hash            string     `json:"hash,omitempty"`
	Tier            string     `json:"tier,omitempty" doc:"The key's entry in the tier table."`
	Tiers           []string   `json:"tiers,omitempty" doc:"The tiers that the table can give it."`
	Limits          []KeyLimit `json:"limits" doc:"Those that could count such a key, up to 100."`
	MoreLimits      int        `json:"moreLimits,omitempty"`
	Refusals        []Refusal  `json:"refusals" doc:"The last ten."`
	RefusalsSampled bool       `json:"refusalsSampled,omitempty" doc:"Some of the app's refusals came too fast to be listed."`
	// IsPublic says that the key is a hash, or is stored in clear already, and so may stand in a URL.
	IsPublic bool `json:"-"`
	// TableEntry names the key to the tier table, by its hash if it may be a credential.
	TableEntry string `json:"-"`
}

// KeyLimit is how a key stands under one limit.
type KeyLimit struct {
	Rule        string       `json:"rule"`
	Shadow      bool         `json:"shadow,omitempty"`
	Tier        string       `json:"tier,omitempty"`
	TierBy      string       `json:"tierBy,omitempty" doc:"Where each request gives its tier. The threshold is then that of no tier."`
	Threshold   float64      `json:"threshold"`
	Exception   bool         `json:"exception,omitempty" doc:"The threshold is the key's own."`
	IsQuota     bool         `json:"quota" doc:"The console knows the counts of no other limit."`
	Counts      []LimitUsage `json:"counts"`
	BannedUntil time.Time    `json:"bannedUntil,omitzero"`
	CanReset    bool         `json:"canReset"`
	Sharing     Sharing      `json:"sharing,omitempty" doc:"Without Redis, why an instance may refuse a key that has some left: paced or split."`
	Spec        *rules.Limit `json:"-"`
}

// Sharing is how several instances share a quota without Redis.
type Sharing string

// The ways to share. It is empty with Redis, on one instance, and for a small quota, which is exact.
const (
	SharedPaced Sharing = "paced" // each leaves room for the others, for a few seconds
	SharedSplit Sharing = "split" // each keeps to an even share
)

// MayHoldBack reports whether an instance may refuse the key, though its count shows some left.
func (l KeyLimit) MayHoldBack(c LimitUsage) bool {
	mayHaveSomeLeft := c.Remaining > 0 || l.TierBy != ""
	return l.Sharing != "" && !l.Shadow && l.BannedUntil.IsZero() && c.Used > 0 && mayHaveSomeLeft
}
