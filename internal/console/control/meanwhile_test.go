package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func (c console) wantWarning(change control.Change, text string, want bool) {
	c.t.Helper()
	outcome, err := c.Preview(c.t.Context(), lin, control.Edit{App: "shop", Base: control.Live, Change: change})
	if err != nil || strings.Contains(outcome.Warnings.Error(), text) != want {
		c.t.Errorf("got the warnings %q and %v; want %q: %v", outcome.Warnings, err, text, want)
	}
}

func planned(changes ...rules.Amendment) record.Intent {
	return record.Intent{App: "shop", Changes: changes}
}

// changing returns the amendments that turn one rule into another. Either may be nil.
func changing(before, after rules.Rule) []rules.Amendment {
	setOf := func(r rules.Rule) *rules.Set { return rules.NewSet(rules.Settings{}, []rules.Rule{r}) }
	return rules.Amendments(setOf(before), setOf(after), nil)
}

func TestAnEditIsWarnedThatAScheduledPlanCouldNoLongerStart(t *testing.T) {
	c, _ := startShop(t)
	c.ok(c.SavePlan(t.Context(), wei, sale(time.Now().Add(time.Hour), time.Time{}, setting("shop", "a", 100)), true))
	const doomed = "could no longer start"
	c.wantWarning(control.DeleteRule("a"), doomed, true)
	c.wantWarning(control.PutRule("a", limit("renamed", 10)), doomed, false)
	c.wantWarning(control.DeleteRule("b"), doomed, false)
	c.MustPublish(control.Live, control.DeleteRule("a"))
	c.wantWarning(control.DeleteRule("b"), doomed, false)
}

func TestAnExceptionIsWarnedOfAPlanThatSetsThemAll(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.PutRule("", perHost()))
	all := setting("shop", "per-host", 5)
	all.Changes[0].Set["Exceptions"] = []byte(`{"vip": 500}`)
	c.ok(c.SavePlan(t.Context(), wei, sale(time.Now().Add(time.Hour), time.Time{}, all), true))
	c.wantWarning(control.SetKeyThreshold("per-host", "bot", 1), "will set this anew", true)
}

func TestARollbackIsWarnedThatItMakesATemporaryValueLast(t *testing.T) {
	c, _ := startShop(t)
	const stays = "your edit will stay"
	c.MustPublish(control.Live, control.PutRule("", perHost()))
	for _, edit := range []struct{ temporary, slip control.Change }{
		{control.PutRule("a", limit("a", 100)), control.PutRule("a", limit("a", 1))},
		{block("x"), control.DeleteRule("per-host-blocked")},
		{control.PutRule("", limit("extra", 1)), control.DeleteRule("extra")},
	} {
		p := c.file(wei, edit.temporary, lasting(time.Hour))
		before := c.MustPublish(control.Live, edit.slip) - 1
		c.wantWarning(control.RollBack(before, ""), stays, true)
		restored := c.MustPublish(control.Live, control.RollBack(before, ""))
		c.ok(c.decide(wei, "end", p))
		if off := rules.Diff(c.RulesAt(restored), c.RulesAt(control.Live), nil); len(off) > 0 {
			t.Errorf("the end changed %v", off)
		}
	}
}

func TestRenamingWhatATemporaryChangeAddedIsNotSaidToStay(t *testing.T) {
	c, _ := startShop(t)
	c.file(wei, control.PutRule("", limit("extra", 1)), lasting(time.Hour))
	c.wantWarning(control.PutRule("extra", limit("renamed", 1)), "your edit will stay", false)
	c.wantWarning(control.PutRule("extra", limit("renamed", 2)), "your edit will stay", true)
}

func TestALimitThatIsRemovedAndBroughtBackStillGetsItsOldValue(t *testing.T) {
	c, _ := startShop(t)
	p := c.file(wei, control.PutRule("a", limit("a", 100)), lasting(time.Hour))
	before := c.MustPublish(control.Live, control.DeleteRule("a")) - 1
	c.wantWarning(control.RollBack(before, ""), "your edit will stay", false)
	c.MustPublish(control.Live, control.RollBack(before, ""))
	c.ok(c.decide(wei, "end", p))
	c.WantLive("a=10 b=20")
}

func TestALimitThatAPlanAddsForGoodOutlastsAnEndThatAddedItToo(t *testing.T) {
	c, database := startShop(t)
	for name, terms := range map[string]record.Terms{"plain": {}, "kept": lasting(2 * time.Hour)} {
		first := c.file(wei, control.PutRule("", limit(name, 1)), lasting(time.Hour))
		d := sale(time.Time{}, time.Time{}, planned(changing(nil, limit(name, 1))...))
		d.Terms = terms
		second := c.ok(c.SavePlan(t.Context(), wei, d, true))
		if second.State == record.Running {
			c.ok(c.decide(wei, "keep", second))
		}
		if ends := c.signed(openStore(t, database)).Ends; len(ends) > 0 {
			t.Errorf("instances would end the %s plan's limit: %v", name, ends)
		}
		c.ok(c.decide(wei, "end", first))
		if c.RulesAt(control.Live).Find(name) == nil {
			t.Errorf("the %s plan's limit is gone", name)
		}
	}
}

func TestARequestAboutAnotherRuleOfTheSameNameIsItsOwn(t *testing.T) {
	c, _ := startShop(t)
	c.requireApproval()
	first := c.file(wei, control.PutRule("a", limit("a", 300)), record.Terms{})
	c.approve(c.file(wei, control.PutRule("a", limit("old", 10)), record.Terms{}))
	c.approve(c.file(wei, control.PutRule("", limit("a", 1)), record.Terms{}))
	second := c.file(wei, control.PutRule("a", limit("a", 300)), record.Terms{})
	if second.ID == first.ID {
		t.Fatal("it was taken for the request about the rule that had the name before")
	}
	c.approve(second)
	c.WantLive("old=10 b=20 a=300")
}

func TestARollbackTellsOfARemovedRuleThatItBringsBackUnderAnOlderName(t *testing.T) {
	c, _ := startShop(t)
	opened := c.MustPublish(control.Live, control.PutRule("a", limit("renamed", 10)))
	c.MustPublish(control.Live, control.DeleteRule("renamed"))
	_, err := c.TryPublish(wei, opened, control.RollBack(1, ""))
	if len(reasonsIn(err)) != 1 {
		t.Errorf("got %v, want a conflict that names the removal", err)
	}
}
