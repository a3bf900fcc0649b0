package alert

import (
	"cmp"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

const (
	alertmanagerPath = "/api/v2/alerts"
	// repeatEvery is how often an Alertmanager is told again of what is firing: it forgets when it restarts.
	repeatEvery = time.Minute
	// lapseAfter outlasts the longest pause between retries twice over, so that a hiccup is not taken for a recovery.
	lapseAfter = 3 * longestRest
	// oneOffLasts outlasts Alertmanager's default waits before it sends a group, the longer of which is five minutes.
	oneOffLasts = 6 * time.Minute
)

// postableAlert is an alert as Alertmanager's API takes it. Its labels are its identity.
type postableAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// alertmanagerMessage gives the body for a worded event, and points r at the API. The secret is a bearer token.
func alertmanagerMessage(r *http.Request, e record.Event, secret string, now time.Time) []postableAlert {
	if base := strings.TrimRight(r.URL.Path, "/"); !strings.HasSuffix(base, alertmanagerPath) {
		r.URL.Path = base + alertmanagerPath
	}
	if secret != "" {
		r.Header.Set("Authorization", "Bearer "+secret)
	}
	summary, description, _ := strings.Cut(e.Text, "\n")
	a := postableAlert{
		Labels:       alertmanagerLabels(e),
		Annotations:  map[string]string{"summary": summary, "description": description},
		GeneratorURL: e.Link,
	}
	if e.Rollback != "" {
		a.Annotations["rollback_url"] = e.Rollback
	}
	switch {
	case e.Incident == nil:
		a.StartsAt, a.EndsAt = now, now.Add(oneOffLasts)
	case e.Type == record.Fired:
		a.StartsAt, a.EndsAt = e.Incident.Since, now.Add(lapseAfter)
	default:
		a.StartsAt, a.EndsAt = e.Incident.Since, e.Time
	}
	return []postableAlert{a}
}

func alertmanagerLabels(e record.Event) map[string]string {
	labels := map[string]string{"source": "sluice", "app": e.App}
	if i := e.Incident; i != nil {
		labels["type"] = "incident"
		labels["alertname"] = i.Alert
		labels["condition"] = string(i.Condition)
		labels["subject"] = i.Subject
		labels["id"] = cmp.Or(i.ID, strconv.FormatInt(i.AlertID, 10))
	} else {
		labels["type"] = string(e.Type)
		labels["alertname"] = map[record.EventType]string{record.Noticed: "SluiceNotice", record.Tested: "SluiceTest"}[e.Type]
		labels["id"] = e.ID
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

// repeatFiring tells Alertmanagers again of the incidents that they have heard of, in the first round of each minute.
// It comes after the round's other messages, as an incident with one waiting, such as its end, is left out.
func (r round) repeatFiring() {
	if r.now.Truncate(repeatEvery).Equal(r.Last.Truncate(repeatEvery)) {
		return
	}
	for _, state := range r.Incidents {
		if len(state.Told) > 0 {
			r.Repeat(record.Alertmanager, state.Told, r.event(state, record.Fired, ""))
		}
	}
}
