// Package insight is the console's read-only views. It stores nothing: every change is made
// by package control, which it asks for an app (that checks the actor's rights), for a release's
// rules and for what an edit would do.
//
//	overview.go   what needs attention, in all apps
//	status.go     how an app's live release and its instances stand
//	history.go    releases, how far each has come, and their differences
//	audit.go      the audit log and its export
//	charts.go     traffic over time
//	resources.go  the resources that instances have counted
//	keys.go       hot keys; blockends.go adds when a key's block ends
//	refusals.go   recent refusals, each with the rule that its instance had
//	explain.go    what a request would meet; reenact.go rebuilds one that was refused
//	standings.go  the tiers and bans of the keys that hot keys and explain name
//	search.go     apps and rules by text; renamed.go finds a rule by its old name
//	tuning.go     what an edit would have refused, and advice on thresholds
//	tiers.go      the tier table, and what other views need of it
//	lint.go       rules checked against what the console knows of an app
package insight

import (
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
)

// Service answers the views.
type Service struct {
	control   *control.Service
	store     *store.Store
	traffic   *traffic.Service
	explainer explainer
}

// New returns a Service.
func New(c *control.Service, s *store.Store, t *traffic.Service) *Service {
	return &Service{control: c, store: s, traffic: t}
}
