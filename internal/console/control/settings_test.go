package control_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func tokens(issuer, audience string) control.Change {
	return control.PutSettings(rules.Settings{JWT: rules.JWT{Issuer: issuer, Audience: audience}})
}

func (c console) wantTokens(issuer, audience string) {
	c.t.Helper()
	if got := c.RulesAt(control.Live).Settings.JWT; got != (rules.JWT{Issuer: issuer, Audience: audience}) {
		c.t.Errorf("the settings are %+v, want %q and %q", got, issuer, audience)
	}
}

func TestATemporarySettingEndsWhateverBecomesOfTheOthers(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, tokens("ours", ""))
	p := c.file(lin, tokens("load-test", ""), lasting(time.Hour))
	c.MustPublish(control.Live, tokens("load-test", "shop"))
	ended, err := c.signed(c.Store).After(len(c.signed(c.Store).Ends))
	if err != nil || ended.Rules.Settings.JWT.Issuer != "ours" {
		t.Errorf("with no console, instances come to %+v, %v", ended.Rules.Settings, err)
	}
	c.ok(c.decide(wei, "end", p))
	c.wantTokens("ours", "shop")

	p = c.file(lin, tokens("load-test", "shop"), lasting(time.Hour))
	c.wantSaid(tokens("theirs", "shop"), record.Terms{}, "your edit will stay")
	c.MustPublish(control.Live, tokens("theirs", "shop"))
	c.MustPublish(control.Live, tokens("load-test", "shop"))
	p = c.ok(c.decide(wei, "end", p))
	c.wantTokens("load-test", "shop")
	if left := fmt.Sprint(p.Steps[0].Left); left != "[{settings jwt.issuer}]" {
		t.Errorf("the plan left %s", left)
	}
}

func TestASecondLoadTestKeepsEnvoysLimitsInShadow(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.ReplaceAll(rules.NewSet(rules.Settings{EnvoyOverrides: rules.Enforce}, []rules.Rule{limit("a", 1)})))
	first := c.file(wei, control.ShadowLimits(), lasting(time.Hour))
	second := c.file(wei, control.ShadowLimits(), lasting(2*time.Hour))
	for _, end := range []struct {
		plan record.Plan
		want rules.Mode
	}{{first, rules.Shadow}, {second, rules.Enforce}} {
		c.ok(c.decide(wei, "end", end.plan))
		if got := c.RulesAt(control.Live).Settings.EnvoyOverrides; got != end.want {
			t.Errorf("after plan %d they are in the mode %q", end.plan.ID, got)
		}
	}
}

func TestTwoPeopleKeepEachOthersSettings(t *testing.T) {
	c, _ := startShop(t)
	theirs := c.MustPublish(1, tokens("ours", ""))
	edit := control.Edit{App: "shop", Base: 1, Reason: "a test", Change: tokens("", "shop")}
	_, err := c.Publish(t.Context(), wei, edit)
	if _, isConflict := errors.AsType[*control.ConflictError](err); !isConflict {
		t.Fatalf("got %v", err)
	}
	edit.Seen = theirs
	if _, err := c.Publish(t.Context(), wei, edit); err != nil {
		t.Fatal(err)
	}
	c.wantTokens("ours", "shop")
}

func TestACanaryOfOneSettingOutlastsAnEditOfAnother(t *testing.T) {
	c, _, _ := startFleet(t)
	p := c.file(wei, tokens("", "shop"), onCanary("1"))
	c.MustPublish(control.Live, tokens("ours", ""))
	c.ok(c.decide(wei, "keep", p))
	c.wantTokens("ours", "shop")
}
