package uplink_test

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestUsageReturnsWithARenamedQuotaThatWasDeleted(t *testing.T) {
	f := newFleet(t, 1, dailyHundred)
	f.try(f.engines[0], "alice", 30)
	f.seconds(1)
	renamed := planOf(t, dailyHundred)
	renamed.Name = "daily"
	f.publish(control.PutRule("plan", renamed))
	withNewName := f.version

	f.publish(control.DeleteRule("daily"))
	f.engines = nil
	f.publish(control.RollBack(withNewName, ""))
	f.wantUsed("alice", 30)
	f.wantPassed(f.replaceAll(), "alice", 70)
	f.seconds(1)

	f.publish(control.DeleteRule("daily"))
	f.publish(control.PutRule("", renamed))
	f.wantPassed(f.replaceAll(), "alice", 0)
}

func TestUsageReturnsThoughItsRouteWasRenamedMeanwhile(t *testing.T) {
	route := func(name string) *rules.Route {
		return &rules.Route{Meta: rules.Meta{Name: name, Desc: "d"}, Match: rules.Match{Paths: []string{"/**"}}}
	}
	for _, way := range []string{"a rollback", "an expiry"} {
		t.Run(way, func(t *testing.T) {
			f := newFleet(t, 1, dailyHundred)
			f.try(f.engines[0], "alice", 30)
			f.seconds(1)
			f.engines = nil
			f.publish(control.PutRule("", route("api")))
			withQuota := f.version
			removal := control.Edit{App: "shop", Base: f.version, Reason: "a test", Change: control.DeleteRule("plan")}
			if way == "an expiry" {
				removal.ExpiresIn = new(rules.Duration(time.Hour))
			}
			removed, err := f.Control.Publish(t.Context(), support, removal)
			f.must(err)
			f.MustPublish(control.Live, control.PutRule("api", route("v2")))

			if way == "a rollback" {
				f.MustPublish(control.Live, control.RollBack(withQuota, "plan"))
				f.wantUsed("alice", 30)
				return
			}
			sealed, err := f.Store.Sealed(t.Context(), f.app().ID)
			f.must(err)
			ended, err := f.OpenEnvelope(string(sealed.Envelope)).After(1)
			f.must(err)
			if got := ended.Identities.Of("plan"); got != "plan" {
				t.Errorf("with no console, instances count it as %q", got)
			}
			_, err = f.Control.Decide(t.Context(), support, removed.Plan.ID, record.Decision{Reason: "a test"}, control.Verbs["end"])
			f.must(err)
			f.wantUsed("alice", 30)
		})
	}
}
