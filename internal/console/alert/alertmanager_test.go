package alert

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func TestAnAlertmanagerIsRemindedUntilTheEndAndNoOtherChannelIs(t *testing.T) {
	r := newRig(t)
	r.now = r.now.Truncate(time.Minute)
	manager := startReceiver(t, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/prefix/api/v2/alerts" || request.Header.Get("Authorization") != "Bearer a-token" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	address := strings.TrimSuffix(manager.url, secretPath) + "/prefix/"
	must(0, r.AddChannel(t.Context(), record.System, record.ChannelEdit{
		Name: "pager", Kind: record.Alertmanager, URL: address, Secret: new("a-token"),
	}))
	r.alert(record.Alert{Name: "Lag", App: "shop", Condition: record.InstanceLagging, Channels: []string{"hook", "pager"}})
	one := func(d time.Duration, hookMessages int) postableAlert {
		t.Helper()
		toHook, bodies := r.pass(d), manager.take()
		if len(toHook) != hookMessages || len(bodies) != 1 {
			t.Fatalf("the webhook got %q, and the Alertmanager %q", toHook, bodies)
		}
		var posted []postableAlert
		must(0, json.Unmarshal([]byte(bodies[0]), &posted))
		return posted[0]
	}

	r.troubles = []record.Trouble{{App: "shop", Condition: record.InstanceLagging, Subject: "gw"}}
	fired := one(10*time.Second, 1)
	// Nothing is sent in these two minutes, and only one reminder waits.
	reminder := one(2*time.Minute+38*time.Second, 0)
	if !maps.Equal(reminder.Labels, fired.Labels) || !reminder.StartsAt.Equal(fired.StartsAt) || !reminder.EndsAt.After(fired.EndsAt) {
		t.Errorf("%+v does not renew %+v", reminder, fired)
	}

	// It clears in the very round in which a reminder is due.
	r.troubles = nil
	ended := one(12*time.Second, 1)
	if !maps.Equal(ended.Labels, fired.Labels) || !ended.EndsAt.Equal(r.now) {
		t.Errorf("%+v does not end %+v at %s", ended, fired, r.now)
	}
	if texts, bodies := r.pass(time.Minute), manager.take(); len(texts)+len(bodies) > 0 {
		t.Errorf("after the end: %q, %q", texts, bodies)
	}
	if failure := r.state("pager").Error; failure != "" {
		t.Error(failure)
	}
}
