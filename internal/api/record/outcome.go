package record

import "github.com/sluice-gateway/sluice/internal/rules"

// Outcome is what an edit changes in an app's live release.
type Outcome struct {
	Version       int64          `json:"version" doc:"The release made or, if none was, the live one."`
	Published     bool           `json:"published"`
	Changes       []rules.Change `json:"changes"`
	Warnings      rules.Problems `json:"warnings,omitempty" doc:"Lint findings that the edit adds."`
	Digest        string         `json:"digest,omitempty" doc:"Stands for this diff. An edit that gives it back is published only with the same."`
	NeedsAdmin    bool           `json:"needsAdmin,omitempty" doc:"The editor who made this dry run could not publish it. A warning says why."`
	NeedsApproval bool           `json:"needsApproval,omitempty" doc:"The app takes the edit only from a second person."`
	// Plan is the request that was filed or, once published, what will end the change.
	Plan *Plan `json:"plan,omitempty"`
}

// Waits reports whether the edit was filed as a request, and not published.
func (o Outcome) Waits() bool { return o.Plan != nil && !o.Published && !o.Plan.OnTrial() }

// Rules is one release's rule set.
type Rules struct {
	Version int64      `json:"version"`
	Set     *rules.Set `json:"rules"`
	// Identities lists the rules that were added under another name.
	Identities rules.Identities `json:"identities,omitempty"`
}
