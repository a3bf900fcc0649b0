package record

import "github.com/sluice-gateway/sluice/internal/rules"

// Outcome is what an edit changes in an app's live release.
type Outcome struct {
	// Version is the release that the edit made or, if it made none, the live one.
	Version   int64          `json:"version"`
	Published bool           `json:"published"`
	Changes   []rules.Change `json:"changes"`
	Warnings  rules.Problems `json:"warnings,omitempty"` // lint findings that the edit adds
	// Digest stands for this diff. An edit that gives it back is published only if its diff is still the same.
	Digest string `json:"digest,omitempty"`
	// NeedsAdmin means that the editor who previews the edit cannot publish it. A warning says why.
	NeedsAdmin bool `json:"needsAdmin,omitempty"`
	// NeedsApproval means that the app takes the edit only from a second person.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// Plan is the request that was filed or, once published, what will end the change.
	Plan *Plan `json:"plan,omitempty"`
}

// Waits reports whether the edit was filed as a request, and not published.
func (o Outcome) Waits() bool { return o.Plan != nil && !o.Published }

// Rules is one release's rule set.
type Rules struct {
	Version int64      `json:"version"`
	Set     *rules.Set `json:"rules"`
}
