package control_test

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestSupportSeesAndLiftsABanThatOnlyACanaryMakes(t *testing.T) {
	logins := func(name string, mode rules.Mode) *rules.Limit {
		l := limit(name, 5)
		l.Key, l.BanFor, l.Mode = []rules.Key{"body:username"}, rules.Duration(time.Hour), mode
		return l
	}
	for name, replaces := range map[string]string{"a new rule": "", "one that leaves the shadow under a new name": "trial"} {
		t.Run(name, func(t *testing.T) {
			c, a, _ := startFleet(t)
			c.MustPublish(control.Live, only(logins("trial", rules.Shadow)))
			enforced := logins("logins", rules.Enforce)
			c.file(wei, control.PutRule(replaces, enforced), onCanary("1"))
			release := c.signed(c.Store)
			tried, err := release.Canary.Over(release, 0)
			if err != nil {
				t.Fatal(err)
			}
			count, _ := engine.CountName(enforced, "ann")
			now := time.Now()
			c.speak(a, wire.Up{Bans: []wire.Ban{
				{Rule: tried.Identities.Of("logins"), Count: count, Key: "ann", Since: now.UnixMilli(), Until: now.Add(time.Hour).UnixMilli()},
			}})
			wantBanned := func(want bool) {
				t.Helper()
				usage, err := c.Insight.Usage(t.Context(), wei, "shop", "ann")
				if err != nil || (len(usage.Limits) == 1) != want {
					t.Fatalf("the usage is %+v, %v", usage, err)
				}
				page, err := c.Insight.KeyUsage(t.Context(), wei, "shop", "ann")
				if err != nil || page.Limits[len(page.Limits)-1].BannedUntil.IsZero() == want {
					t.Fatalf("the page has %+v, %v", page.Limits, err)
				}
			}
			wantBanned(true)
			if err := c.ResetUsage(t.Context(), wei, "shop", record.UsageReset{Rule: "logins", Key: "ann", Reason: "a test"}); err != nil {
				t.Fatal(err)
			}
			wantBanned(false)
		})
	}
}
