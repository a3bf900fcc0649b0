package record

import "github.com/sluice-gateway/sluice/internal/rules"

// Actions on an app's tier table, which add no release.
const (
	SetTiers         Action = "set-tiers"
	IssueExemptToken Action = "issue-exempt-token" // whose changes never wait for approval
)

// KindTier is the Kind of a change to the tier table in the audit. Its Rule is the key.
const KindTier rules.Kind = "tier"

// TierCounts is the form of the Subject of such an entry: how many keys were added, changed and removed.
const TierCounts = "added %d, changed %d, removed %d"

// TokenScope says what a token of an app may do. The zero value is for its instances.
type TokenScope string

// TiersScope lets a token change the app's tier table, and do nothing else.
const TiersScope TokenScope = "tiers"

// TokenTerms are chosen when a token is issued.
type TokenTerms struct {
	Scope         TokenScope      `json:"scope,omitempty" doc:"With tiers, it can only change the app's tier table. If absent, it is for instances."`
	SkipsApproval bool            `json:"skipsApproval,omitempty" doc:"Its changes to the tier table never wait for approval."`
	ExpiresIn     *rules.Duration `json:"expiresIn,omitempty" doc:"How long a new token works, such as 90d. If absent, until it is revoked."`
}

// TierEntry is a key and its tier.
type TierEntry struct {
	Key  string `json:"key" doc:"The value or, for a secret one, sha256: and its hash."`
	Tier string `json:"tier"`
}

// TierFilter selects a page of a tier table. A zero field selects everything.
type TierFilter struct {
	Key, Tier string
	After     string // the Next of the page before
	Limit     int
}

// TierCount is how many keys have a tier.
type TierCount struct {
	Tier   string   `json:"tier"`
	Keys   int64    `json:"keys"`
	Limits []string `json:"limits" doc:"Those that take this tier from the table. With none, its keys get each plain threshold."`
}

// TierPage is a part of an app's tier table, and how the whole stands.
type TierPage struct {
	Entries []TierEntry `json:"entries" doc:"In the order of the keys' hashes."`
	Next    string      `json:"next,omitempty" doc:"The value of after for the next page."`
	Tiers   []TierCount `json:"tiers"`
	Secret  bool        `json:"secret,omitempty" doc:"The keys may be credentials, so only their hashes are kept."`
	Applied int         `json:"applied" doc:"Instances that have the table as it is now."`
	Behind  []string    `json:"behind,omitempty" doc:"Instances, live or lately lost, that need the table and are not known to have it."`
}

// TierEffect is what a change does to a tier table.
type TierEffect struct {
	Added     int `json:"added"`
	Changed   int `json:"changed"`
	Removed   int `json:"removed"`
	Unchanged int `json:"unchanged"`
}

// Changes is the number of keys that get another tier.
func (e TierEffect) Changes() int { return e.Added + e.Changed + e.Removed }

// TierRequest is the most that a plan would do to a tier table, as it leaves alone the keys that were set after it.
type TierRequest struct {
	TierEffect
	Replace bool           `json:"replace,omitempty" doc:"It removes the keys that it does not list."`
	Sample  []rules.Change `json:"sample" doc:"The first 1000 changes."`
}

// TierOutcome answers a change to a tier table.
type TierOutcome struct {
	TierEffect
	Stored bool  `json:"stored" doc:"False for a dry run, while it waits for approval, and if nothing changes."`
	Plan   *Plan `json:"plan,omitempty" doc:"The request that waits for approval."`
}

// Waits reports whether the change has yet to be approved.
func (o TierOutcome) Waits() bool { return o.Plan != nil }

// Allowance is what a limit holds one key to.
type Allowance struct {
	Tier      string // the key's in the table, if the limit has that tier; "" under tierBy, as only a request can tell
	Threshold float64
	Exception bool // Threshold is that of an exception, which beats the tier
}
