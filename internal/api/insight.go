package api

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// TrafficParams selects a period of an app's total, or of one resource, rule or instance.
type TrafficParams struct {
	App      string     `path:"app"`
	From     *time.Time `query:"from" doc:"Five minutes before to by default."`
	To       *time.Time `query:"to" doc:"Now by default."`
	Step     int64      `query:"step" min:"1" default:"1" doc:"The shortest step, in seconds."`
	Resource string     `query:"resource" exact:"true"`
	Rule     string     `query:"rule" exact:"true"`
	Instance string     `query:"instance" exact:"true"`
}

// ResourceList is what an app's instances have reported.
type ResourceList struct {
	Resources []record.Resource `json:"resources"`
}

// TopKeysParams selects a limit and a period.
type TopKeysParams struct {
	App   string     `path:"app"`
	Rule  string     `query:"rule" jsonschema:"required"`
	From  *time.Time `query:"from" doc:"A minute before to by default."`
	To    *time.Time `query:"to" doc:"Now by default."`
	Limit int64      `query:"limit" min:"1" default:"100"`
}

// RefusalsParams selects recent refusals.
type RefusalsParams struct {
	App    string    `path:"app"`
	Search string    `query:"q" doc:"A whole request ID, key or client address."`
	Rule   string    `query:"rule"`
	From   time.Time `query:"from"`
	To     time.Time `query:"to"`
	Limit  int64     `query:"limit" min:"1" default:"50"`
}

// Filter returns the same for the store.
func (p RefusalsParams) Filter() record.RefusalFilter {
	return record.RefusalFilter{Search: p.Search, Rule: p.Rule, From: p.From, To: p.To, Limit: int(p.Limit)}
}

// Probe is a request to explain.
type Probe struct {
	record.Probe
	Rules RuleFile `json:"rules,omitzero" doc:"A draft to try in place of the live release."`
}

// DraftRules is a rule set to look at, and not to publish.
type DraftRules struct {
	Rules RuleFile `json:"rules" jsonschema:"required" doc:"The rule file, or its YAML or JSON text."`
}

// PreviewPeriod is the recorded traffic that a preview goes by.
type PreviewPeriod struct {
	From *time.Time `query:"from" doc:"An hour before to by default."`
	To   *time.Time `query:"to" doc:"Now by default."`
}

// PreviewParams selects an app and a period.
type PreviewParams struct {
	App string `path:"app"`
	PreviewPeriod
}

// PlanPreviewParams selects one of a plan's apps, and a period.
type PlanPreviewParams struct {
	ID  int64  `path:"id"`
	App string `query:"app" exact:"true" jsonschema:"required"`
	PreviewPeriod
}

// AdviceParams selects resources and a period.
type AdviceParams struct {
	App      string     `path:"app"`
	Resource string     `query:"resource" doc:"The six busiest by default."`
	From     *time.Time `query:"from" doc:"A day before to by default."`
	To       *time.Time `query:"to" doc:"Now by default."`
}

// AdviceList has advice for each resource.
type AdviceList struct {
	Advice []record.Advice `json:"advice"`
}
