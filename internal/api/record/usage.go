package record

import "time"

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
