package record

import (
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// UnlistedSeries has a block for each refusal that was counted but not described.
const UnlistedSeries SeriesKind = "unlisted"

// TopKeys is the busiest keys of one limit in a period.
type TopKeys struct {
	Rule         string          `json:"rule"`
	From         time.Time       `json:"from"`
	To           time.Time       `json:"to"`
	Keys         []wire.KeyCount `json:"keys"`
	Estimated    bool            `json:"estimated" doc:"A count may be too low."`
	Unattributed int64           `json:"unattributed" doc:"Requests that are in no key's count."`
	Requests     int64           `json:"requests"` // of all keys, listed or not
	Blocked      []Block         `json:"blocked,omitempty" doc:"Values of the key that the live release denies on the limit's resource."`
	MoreBlocked  int             `json:"moreBlocked,omitempty" doc:"Those left out of blocked; none is in keys."`
	Standings    []KeyStanding   `json:"standings,omitempty" doc:"Those of keys that now have one of the limit's tiers in the table, or a ban."`
}

// KeyStanding is how a limit treats one key otherwise than its rule says.
type KeyStanding struct {
	wire.KeyID
	Tier        string    `json:"tier,omitempty"`
	BannedUntil time.Time `json:"bannedUntil,omitzero"`
}

// Block is a value of a limit's key that an access list denies.
type Block struct {
	wire.KeyID
	List  string    `json:"list"`
	Range string    `json:"range,omitempty"` // the entry, if it denies the key as one of many addresses
	Until time.Time `json:"until,omitzero" doc:"When temporary changes will have ended, so that no list denies the key."`
}

// RefusalFilter selects recent refusals.
type RefusalFilter struct {
	Search   string // a whole request ID, key or client address
	Rule     string
	From, To time.Time
	Limit    int
}

// Refusals is the newest refusals that a filter selects.
type Refusals struct {
	Refusals []Refusal `json:"refusals"`
	More     bool      `json:"more"`
	Since    time.Time `json:"since,omitzero" doc:"The oldest refusal that is kept."`
	// Sampled means that Unlisted refusals of the period, by any rule, were counted but not described.
	Sampled  bool  `json:"sampled"`
	Unlisted int64 `json:"unlisted" doc:"Refusals of the period, by any rule, that sampling left out."`
}

// Refusal is one refused request.
type Refusal struct {
	Time      time.Time `json:"time"`
	RequestID string    `json:"requestId,omitempty"`
	Instance  string    `json:"instance"`
	Status    int       `json:"status"`
	RetryMs   int64     `json:"retryAfterMs,omitempty"`
	Rule      string    `json:"rule"`
	Resource  string    `json:"resource,omitempty"`
	wire.KeyID
	Client string `json:"client,omitempty"`
	Method string `json:"method,omitempty"`
	Host   string `json:"host,omitempty"`
	Path   string `json:"path,omitempty"`
	Canary int64  `json:"canary,omitempty" doc:"The plan whose canary had changed or added the rule on that instance."`
	Seq    int64  `json:"-"`
	Provenance
}

// Provenance is a rule as one release had it. It is zero for rules from a file.
type Provenance struct {
	Version    int64      `json:"version,omitempty" doc:"The release that refused; absent for a rule file."`
	ReleasedBy string     `json:"releasedBy,omitempty"`
	Desc       string     `json:"desc,omitempty"`
	Author     string     `json:"author,omitempty" doc:"Who had last changed the rule by that release."`
	ChangedIn  int64      `json:"changedIn,omitempty"`
	Reason     string     `json:"reason,omitempty"` // for that change
	Spec       rules.Rule `json:"-"`
}

// Probe describes a request: to a gateway, or to a service if it names a resource.
type Probe struct {
	Method   string            `json:"method,omitempty"`
	URL      string            `json:"url,omitempty" doc:"A path and query, or a whole URL."`
	Headers  map[string]string `json:"headers,omitempty"`
	Body     string            `json:"body,omitempty" doc:"JSON or a form, for keys such as body:username."`
	Client   string            `json:"client,omitempty" doc:"An IP address."`
	Resource string            `json:"resource,omitempty" doc:"For a call in a service: its name in code."`
	Args     []string          `json:"args,omitempty"`
	Chain    string            `json:"chain,omitempty"`
}

// SetHeaders reads lines of the form "Name: value". A repeated header has a line for each value.
func (p *Probe) SetHeaders(lines []string) {
	p.Headers = map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		name = strings.ToLower(strings.TrimSpace(name))
		if before, repeated := p.Headers[name]; repeated {
			value = before + "\n" + value
		}
		if name+value != "" {
			p.Headers[name] = value
		}
	}
}

// Explanation is what a Probe meets in the live release, or in a draft.
type Explanation struct {
	Draft   bool  `json:"draft,omitempty"`
	Version int64 `json:"version,omitempty"`
	Canary  int64 `json:"canary,omitempty" doc:"The plan whose canary some instances run. The answer is that of the stable rules."`
	wire.Explanation
	OnCanary   *Explanation `json:"onCanary,omitempty" doc:"The answer of the canary's rules, if the request meets any that differ."`
	Unverified bool         `json:"unverified,omitempty" doc:"A rule reads a token, whose signature only an instance can check."`
	// Unrouted means that a gateway has no route for it, and answers 404 unless a rule refuses first.
	Unrouted bool       `json:"unrouted,omitempty"`
	Set      *rules.Set `json:"-"`
}

// Named returns the rules of the set by name.
func (x Explanation) Named() map[string]rules.Rule {
	named := map[string]rules.Rule{}
	for _, rule := range x.Set.All() {
		named[rule.Head().Name] = rule
	}
	return named
}
