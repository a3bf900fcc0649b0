package wire

import (
	"fmt"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// An End is what becomes of the rules when a temporary change is over. A console
// publishes the same at that time; with this, an instance needs none to be running.
type End struct {
	At      time.Time         `json:"at"`
	Plan    int64             `json:"plan"`
	Changes []rules.Amendment `json:"changes"` // of the rules as the End before it leaves them
	// Former has the identities of the limits that come back, for rules.Identities.NextRecalling.
	Former map[string]string `json:"former,omitempty"`
}

// Due counts the ends whose time has come.
func (r Release) Due(now time.Time) (n int) {
	for n < len(r.Ends) && !r.Ends[n].At.After(now) {
		n++
	}
	return n
}

// After returns the release as its first n ends leave it.
func (r Release) After(n int) (Release, error) {
	for _, end := range r.Ends[:n] {
		next, renames, err := r.Rules.Amend(end.Changes)
		if err != nil {
			return r, fmt.Errorf("end plan %d: %w", end.Plan, err)
		}
		r.Version++ // as a console will number it, so that a rule that comes back has the same identity
		r.Identities = r.Identities.NextRecalling(end.Former, r.Rules, next, renames, r.Version)
		r.Rules = next
	}
	r.Ends = r.Ends[n:]
	return r, nil
}
