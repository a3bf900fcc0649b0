package record

import (
	"slices"
	"time"
)

// Actions about service accounts.
const (
	AddServiceAccount Action = "add-service-account"
	IssueServiceToken Action = "issue-service-token" // its subject is ACCOUNT/TOKEN
)

const (
	// expiryNotice leaves time to roll out a new token, also over a holiday.
	expiryNotice = 14 * 24 * time.Hour
	// inUseFor covers a job that runs once a week.
	inUseFor = 8 * 24 * time.Hour
)

// ExpiresSoon reports whether the token has under two weeks left, and under half of its life.
func (t Token) ExpiresSoon(now time.Time) bool {
	return !t.Expires.IsZero() && !t.Expired && t.Expires.Sub(now) < min(expiryNotice, t.Expires.Sub(t.Created)/2)
}

// NeedsRenewal reports whether the token expires soon though something still uses it.
func (t Token) NeedsRenewal(now time.Time) bool {
	return t.ExpiresSoon(now) && now.Sub(t.LastUsed) < inUseFor
}

// Answerable reports whether a person is known to be behind the actor, so that another can be told from them.
func (a Actor) Answerable() bool {
	return (a.UserID != 0 || a.TiersOf != "") && !slices.Contains(a.Behind, BootstrapName)
}

// ShutOut reports whether the console refuses the instance's token.
func (p Presence) ShutOut() bool { return p == TokenRevoked || p == TokenExpired }

// Unheard reports whether the instance may be serving, though it does not report.
func (p Presence) Unheard() bool { return p == Lost || p.ShutOut() }
