package api

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// PlansParams selects plans.
type PlansParams struct {
	App    string `query:"app"`
	Closed *int64 `query:"closed" default:"50" doc:"How many that are over."`
}

// PlanList is plans without their changes.
type PlanList struct {
	Plans []record.Plan `json:"plans"`
}

// Time is a time in a request, or "" for none. It is text because record.ParseZonedTime takes more than RFC 3339.
type Time string

// TimeOf returns t as it is sent.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return ""
	}
	return Time(t.Format(time.RFC3339Nano))
}

// PlanDraft saves a plan.
type PlanDraft struct {
	record.Draft
	// Start and End stand in JSON for those of Draft.
	Start     Time `json:"start,omitempty" doc:"By default, once submitted and approved."`
	End       Time `json:"end,omitempty"`
	Submit    bool `json:"submit"`
	Overwrite bool `json:"overwrite,omitempty" doc:"Go ahead even if someone else has edited the plan in the console, or called it off."`
}

// Decision is what someone says as they move a plan on.
type Decision struct {
	record.Decision
	// Until stands in JSON for that of record.Decision.
	Until Time `json:"until,omitempty" doc:"For extend, in place of by."`
}

// ApprovalEdit says whether an app needs a second person for each change.
type ApprovalEdit struct {
	Needed   *bool  `json:"needsApproval,omitempty" jsonschema:"default=true"`
	Reason   string `json:"reason" jsonschema:"required"`
	Override bool   `json:"override,omitempty" doc:"An admin goes without approval."`
}
