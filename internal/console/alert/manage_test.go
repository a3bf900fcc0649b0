package alert

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func wantFault(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestBadAlertsAndChannelsNameTheirCause(t *testing.T) {
	r := newRig(t)
	r.alert(record.Alert{Name: "taken", Condition: " Drift "})
	for want, a := range map[string]record.Alert{
		"needs a name":         {Name: " ", Condition: record.RulesDrifted},
		"already is an alert":  {Name: "taken", Condition: record.RulesDrifted},
		"must be one of":       {Name: "a", Condition: "slow"},
		"no app":               {Name: "a", App: "gone", Condition: record.RulesDrifted},
		`no app "\x00"`:        {Name: "a", App: "\x00", Condition: record.RulesDrifted},
		"no channel":           {Name: "a", Condition: record.RulesDrifted, Channels: []string{"gone"}},
		"write 5% as 0.05":     {Name: "a", Condition: record.BlockRatio, Threshold: 5},
		"a ratio is":           {Name: "a", Condition: record.BlockRatio, Threshold: math.NaN()},
		"whole number":         {Name: "a", Condition: record.BlockCount, Threshold: 0.05},
		"from 5s to 1h":        {Name: "a", Condition: record.BlockCount, Window: rules.Duration(2 * time.Hour)},
		"has no threshold":     {Name: "a", Condition: record.InstanceLost, Threshold: 3},
		"choose an app":        {Name: "a", Condition: record.BlockCount, Rule: "cap"},
		"not both":             {Name: "a", App: "shop", Condition: record.BlockCount, Rule: "cap", Resource: "order"},
		"does not apply":       {Name: "a", App: "shop", Condition: record.InstanceLost, Rule: "cap"},
		"must be from 0s to 2": {Name: "a", Condition: record.InstanceLost, For: -1},
	} {
		_, err := r.AddAlert(t.Context(), record.System, a)
		wantFault(t, err, want)
	}
	for want, edit := range map[string]record.ChannelEdit{
		"already is a channel": {Name: "hook", Kind: record.Slack, URL: r.hook.url},
		"a channel's name":     {Name: "a/b", Kind: record.Slack, URL: r.hook.url},
		"the kind must be":     {Name: "a", Kind: "pager", URL: r.hook.url},
		"en or zh":             {Name: "a", Kind: record.Slack, URL: r.hook.url, Language: "fr"},
		"the whole URL":        {Name: "a", Kind: record.Slack, URL: secretPath},
		"signs nothing":        {Name: "a", Kind: record.WeCom, URL: r.hook.url, Secret: new("s")},
	} {
		wantFault(t, r.AddChannel(t.Context(), record.System, edit), want)
	}
	wantFault(t, r.DeleteChannel(t.Context(), record.System, "hook"), "alerts still send")
	wantFault(t, r.ChangeChannel(t.Context(), record.System, "hook", record.ChannelEdit{Kind: record.Slack}), "keeps its name and kind")
}

func TestAnAlertIsSeenAndChangedByTheRolesOfItsApp(t *testing.T) {
	r := newRig(t)
	in := func(role record.Role) record.Actor {
		return record.Actor{Name: "lin", Rights: record.Rights{Role: record.NoRole, Apps: map[string]record.Role{"shop": role}}}
	}
	alerts := map[string]record.Alert{}
	for _, app := range []string{"", "shop", "pay"} {
		alerts[app] = r.alert(record.Alert{Name: "a", App: app, Condition: record.RulesDrifted})
	}
	if seen := must(r.Alerts(t.Context(), in(record.Viewer))); len(seen) != 2 || seen[0].App != "" || seen[1].App != "shop" {
		t.Errorf("a viewer of shop sees %+v", seen)
	}
	if seen := must(r.Alerts(t.Context(), in(record.NoRole))); len(seen) != 0 {
		t.Errorf("someone with no role sees %+v", seen)
	}
	for _, c := range []struct {
		role record.Role
		app  string
		want fault.Kind
	}{{record.Viewer, "shop", fault.Forbidden}, {record.Admin, "", fault.Forbidden}, {record.Admin, "pay", fault.NotFound}} {
		a := alerts[c.app]
		_, err := r.ChangeAlert(t.Context(), in(c.role), a.ID, a)
		if !fault.Is(err, c.want) || !fault.Is(r.DeleteAlert(t.Context(), in(c.role), a.ID), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	_, err := r.ChangeAlert(t.Context(), in(record.Editor), alerts["shop"].ID, alerts["pay"])
	wantFault(t, err, "keeps its app")
	must(0, r.DeleteAlert(t.Context(), in(record.Editor), alerts["shop"].ID))
}

func TestChangesAreAuditedWithoutSecrets(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	must(0, r.ChangeChannel(ctx, record.System, "hook", record.ChannelEdit{URL: r.hook.url + "2", Secret: new("very-secret-text")}))
	must(0, r.ChangeChannel(ctx, record.System, "hook", record.ChannelEdit{}))
	must(0, r.TestChannel(ctx, record.System, "hook"))
	a := r.alert(record.Alert{Name: "a", App: "shop", Condition: record.BlockCount, Threshold: 100})
	must(r.ChangeAlert(ctx, record.System, a.ID, a))
	a.Threshold = 200
	must(r.ChangeAlert(ctx, record.System, a.ID, a))
	must(0, r.DeleteAlert(ctx, record.System, a.ID))
	listed := must(r.Channels(ctx, record.System))
	must(0, r.DeleteChannel(ctx, record.System, "hook"))

	entries := must(r.store.Audit(ctx, record.AuditFilter{Limit: 50, MaxChanges: 50}, store.AuditScope{Team: true}))
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.Action, len(e.Changes)))
	}
	if want := "delete-channel0 delete-alert4 change-alert1 add-alert4 test-channel0 change-channel2 add-channel3"; strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if shown := string(must(json.Marshal([]any{entries, listed}))); strings.Contains(shown, "very-secret") || !listed[0].Signed {
		t.Errorf("shown: %s", shown)
	}
}

func TestAStaleRevisionChangesNothing(t *testing.T) {
	r := newRig(t)
	first := r.alert(record.Alert{Name: "a", Condition: record.BlockCount, Threshold: 100})
	second := first
	first.Threshold, second.Name = 5, "b"
	must(r.ChangeAlert(t.Context(), record.System, first.ID, first))
	_, err := r.ChangeAlert(t.Context(), record.System, second.ID, second)
	wantFault(t, err, "changed this alert since revision 1")

	edit := record.ChannelEdit{Language: "zh", Revision: r.state("hook").Revision}
	must(0, r.ChangeChannel(t.Context(), record.System, "hook", edit))
	wantFault(t, r.ChangeChannel(t.Context(), record.System, "hook", edit), "changed the channel")
}
