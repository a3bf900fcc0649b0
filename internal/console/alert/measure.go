package alert

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// namedCauses is how many rules or instances an incident names.
const namedCauses = 3

// A finding is an incident, with no Since, whose condition holds now.
type finding struct {
	record.Incident
	// tooFew means that its requests are too few to start an incident. They are no sign that one has ended.
	tooFew bool
	// noCalls means that there was nothing to measure: the condition neither holds nor is seen to be gone.
	noCalls   bool
	lastHeard time.Time // of the last of its lost instances
}

// A reading is one way to sum up all apps, which the alerts that need it share.
type reading struct {
	window   rules.Duration
	outcomes bool
}

func (s *Service) measure(ctx context.Context, now time.Time, alerts []record.Alert, r roster, o record.Overview) ([]finding, error) {
	var apps []record.App
	for _, name := range slices.Sorted(maps.Keys(r.apps)) {
		if !r.apps[name].Archived {
			apps = append(apps, r.apps[name])
		}
	}
	readings := map[reading]map[int64]traffic.Summary{}
	count := func(a record.Alert, app record.App) (_ traffic.Summary, err error) {
		if a.Rule+a.Resource != "" {
			summaries, err := s.traffic.SeriesSummaries(ctx, app.ID, []record.Series{seriesOf(a)}, now, time.Duration(a.Window))
			return summaries[seriesOf(a)], err
		}
		key := reading{a.Window, !a.Condition.CountsRefusals()}
		if readings[key] == nil {
			readings[key], err = s.traffic.Summaries(ctx, apps, now, time.Duration(a.Window), key.outcomes)
		}
		return readings[key][app.ID], err
	}
	var findings []finding
	for _, a := range alerts {
		if !a.Condition.CountsTraffic() {
			for _, condition := range a.Condition.Covers() {
				watch := a
				watch.Condition = condition
				findings = append(findings, r.troubled(watch, o)...)
			}
			continue
		}
		for _, app := range apps {
			if !a.Watches(app.Name) {
				continue
			}
			counts, err := count(a, app)
			if err != nil {
				return nil, err
			}
			if found := judge(a, app.Name, counts); found.Value > a.Threshold || found.noCalls {
				findings = append(findings, found)
			}
		}
	}
	return findings, nil
}

func findingOf(a record.Alert, app, subject string) finding {
	return finding{Incident: record.Incident{
		AlertID: a.ID, Alert: a.Name, App: app, Condition: a.Condition, Subject: subject, Threshold: a.Threshold, Window: a.Window,
	}}
}

func judge(a record.Alert, app string, c traffic.Summary) finding {
	found := findingOf(a, app, cmp.Or(a.Rule, a.Resource))
	requests, causes := c.Pass+c.Block, append(busiestFirst(c.ByRule), busiestFirst(c.ByResource)...)
	switch a.Condition {
	case record.BlockRatio:
		found.Value = float64(c.Block) / float64(max(requests, 1))
	case record.ErrorRatio:
		found.Value, requests, causes = c.ErrorRatio(), c.Calls, busiestFirst(c.Failures)
	case record.Latency:
		found.Value, requests, causes = c.P99, c.Calls, nil
	default:
		found.Value = float64(c.Refused())
	}
	found.Detail, found.tooFew = listed(causes), requests < a.MinRequests
	found.noCalls = !a.Condition.CountsRefusals() && c.Calls == 0
	return found
}

func busiestFirst(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(x, y string) int { return cmp.Or(cmp.Compare(counts[y], counts[x]), cmp.Compare(x, y)) })
}

// troubled gives an incident for each rule, or else one for each app: a lost rack is one message.
func (r roster) troubled(a record.Alert, o record.Overview) (findings []finding) {
	// An app that has never had an instance may not be in use yet, so only an alert that names it takes that amiss.
	if a.Condition == record.NoInstance && a.Watches(a.App) && slices.Contains(o.NeverServed, a.App) {
		return []finding{findingOf(a, a.App, "")}
	}
	byApp := map[string][]record.Trouble{}
	for _, t := range o.With(a.Condition) {
		names := r.names[t.App] // nil for an app that was added during this round
		switch {
		case !a.Watches(t.App) || names == nil:
		case a.Condition.AboutRule():
			rule := names.Now(record.Series{Kind: record.RuleSeries, Name: t.Subject})
			found := findingOf(a, t.App, clip(rule, maxField))
			found.Value, found.Detail = float64(t.Instances), clip(t.Detail, maxField)
			if a.Rule == "" || a.Rule == rule {
				findings = append(findings, found)
			}
		default:
			byApp[t.App] = append(byApp[t.App], t)
		}
	}
	for _, app := range slices.Sorted(maps.Keys(byApp)) {
		findings = append(findings, gathered(a, app, byApp[app]))
	}
	return findings
}

func gathered(a record.Alert, app string, troubles []record.Trouble) finding {
	found := findingOf(a, app, "")
	if a.Condition == record.NoInstance {
		return found
	}
	var causes []string
	for _, t := range troubles {
		causes = append(causes, strings.TrimSuffix(t.Subject+": "+t.Detail, ": "))
		if a.Condition == record.InstanceLost && t.Since.After(found.lastHeard) {
			found.lastHeard = t.Since
		}
	}
	found.Value, found.Detail = float64(len(troubles)), listed(causes)
	return found
}

func listed(causes []string) string {
	if len(causes) > namedCauses {
		causes = append(causes[:namedCauses:namedCauses], "…")
	}
	return clip(strings.Join(causes, ", "), maxField)
}
