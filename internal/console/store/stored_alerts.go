package store

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// storedAlert is alerts.spec. The rest of an alert has columns.
type storedAlert struct {
	Name        string           `json:"name"`
	App         string           `json:"app,omitempty"`
	Condition   record.Condition `json:"condition"`
	Resource    string           `json:"resource,omitempty"`
	Rule        string           `json:"rule,omitempty"`
	Threshold   float64          `json:"threshold,omitempty"`
	Window      rules.Duration   `json:"window,omitempty"`
	MinRequests int64            `json:"minRequests,omitempty"`
	For         rules.Duration   `json:"for,omitempty"`
	Disabled    bool             `json:"disabled,omitempty"` // queries go by whether it is there
}

func storeAlert(a record.Alert) storedAlert {
	return storedAlert{
		Name: a.Name, App: a.App, Condition: a.Condition, Resource: a.Resource, Rule: a.Rule,
		Threshold: a.Threshold, Window: a.Window, MinRequests: a.MinRequests, For: a.For, Disabled: a.Disabled,
	}
}

func (a storedAlert) restore() record.Alert {
	return record.Alert{
		Name: a.Name, App: a.App, Condition: a.Condition, Resource: a.Resource, Rule: a.Rule,
		Threshold: a.Threshold, Window: a.Window, MinRequests: a.MinRequests, For: a.For, Disabled: a.Disabled,
	}
}

// storedSilence is alerts.silence.
type storedSilence struct {
	Until  time.Time `json:"until"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

func (s *storedSilence) restore() *record.Silence { return (*record.Silence)(s) }

type storedIncident struct {
	ID        string              `json:"id,omitempty"`
	AlertID   int64               `json:"alertId"`
	Alert     string              `json:"alert"`
	App       string              `json:"app"`
	Condition record.Condition    `json:"condition"`
	Subject   string              `json:"subject,omitempty"`
	Value     float64             `json:"value"`
	Threshold float64             `json:"threshold,omitempty"`
	Window    rules.Duration      `json:"window,omitempty"`
	Detail    string              `json:"detail,omitempty"`
	Since     time.Time           `json:"since"`
	Change    *storedLatestChange `json:"change,omitempty"`
	// SilencedUntil is added by the query that reads it.
	SilencedUntil time.Time `json:"silencedUntil,omitzero"`
}

type storedLatestChange struct {
	Version  int64     `json:"version"`
	Time     time.Time `json:"time"`
	Actor    string    `json:"actor"`
	Reason   string    `json:"reason"`
	Previous int64     `json:"previous,omitempty"`
}

func storeIncident(i record.Incident) storedIncident {
	return storedIncident{
		ID: i.ID, AlertID: i.AlertID, Alert: i.Alert, App: i.App, Condition: i.Condition, Subject: i.Subject,
		Value: i.Value, Threshold: i.Threshold, Window: i.Window, Detail: i.Detail, Since: i.Since,
		Change: (*storedLatestChange)(i.Change), SilencedUntil: i.SilencedUntil,
	}
}

func (i storedIncident) restore() record.Incident {
	return record.Incident{
		ID: i.ID, AlertID: i.AlertID, Alert: i.Alert, App: i.App, Condition: i.Condition, Subject: i.Subject,
		Value: i.Value, Threshold: i.Threshold, Window: i.Window, Detail: i.Detail, Since: i.Since,
		Change: (*record.LatestChange)(i.Change), SilencedUntil: i.SilencedUntil,
	}
}

// storedIncidentState is incidents.state.
type storedIncidentState struct {
	storedIncident
	Firing    bool      `json:"firing"`
	Told      []string  `json:"told"`
	CalmSince time.Time `json:"calmSince,omitzero"`
	LastHeard time.Time `json:"lastHeard,omitzero"`
	NamedIn   int64     `json:"namedIn,omitempty"`
}

func storeIncidentState(s IncidentState) storedIncidentState {
	return storedIncidentState{
		storedIncident: storeIncident(s.Incident),
		Firing:         s.Firing, Told: s.Told, CalmSince: s.CalmSince, LastHeard: s.LastHeard, NamedIn: s.NamedIn,
	}
}

func (s storedIncidentState) restore() IncidentState {
	return IncidentState{
		Incident: s.storedIncident.restore(),
		Firing:   s.Firing, Told: s.Told, CalmSince: s.CalmSince, LastHeard: s.LastHeard, NamedIn: s.NamedIn,
	}
}

// storedEvent is alert_messages.event.
type storedEvent struct {
	ID       string           `json:"id"`
	Type     record.EventType `json:"type"`
	Time     time.Time        `json:"time"`
	App      string           `json:"app,omitempty"`
	Text     string           `json:"text"`
	Link     string           `json:"link,omitempty"`
	Rollback string           `json:"rollbackLink,omitempty"`
	Caveat   record.Caveat    `json:"caveat,omitempty"`
	Incident *storedIncident  `json:"incident,omitempty"`
}

func storeEvent(e record.Event) storedEvent {
	stored := storedEvent{ID: e.ID, Type: e.Type, Time: e.Time, App: e.App, Text: e.Text, Link: e.Link, Rollback: e.Rollback, Caveat: e.Caveat}
	if e.Incident != nil {
		stored.Incident = new(storeIncident(*e.Incident))
	}
	return stored
}

func (e storedEvent) restore() record.Event {
	event := record.Event{ID: e.ID, Type: e.Type, Time: e.Time, App: e.App, Text: e.Text, Link: e.Link, Rollback: e.Rollback, Caveat: e.Caveat}
	if e.Incident != nil {
		event.Incident = new(e.Incident.restore())
	}
	return event
}
