package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
)

func TestEachChangeOfAPlanKeepsToTheRuleThatItMeant(t *testing.T) {
	c, _ := startShop(t)
	p := c.ok(c.SavePlan(t.Context(), wei, sale(time.Time{}, time.Time{}, setting("shop", "a", 100)), false))
	c.MustPublish(control.Live, control.PutRule("a", limit("first", 10)))
	c.MustPublish(control.Live, control.PutRule("", limit("a", 1)))
	c.MustPublish(control.Live, control.PutRule("b", limit("between", 20)))
	p = c.ok(c.EditPlan(t.Context(), wei, p.ID, 0, func(d *record.Draft) { d.Add(setting("shop", "between", 200)) }))
	c.MustPublish(control.Live, control.PutRule("between", limit("second", 20)))
	c.ok(c.decide(wei, "submit", c.ok(c.Plan(t.Context(), wei, p.ID))))
	c.WantLive("first=100 second=200 a=1")
}

func TestAnEditIsWarnedOfAScheduledPlan(t *testing.T) {
	c, _ := startShop(t)
	c.ok(c.SavePlan(t.Context(), wei, sale(time.Now().Add(time.Hour), time.Time{}, setting("shop", "a", 100)), true))
	for name, warned := range map[string]bool{"a": true, "b": false} {
		outcome, err := c.Preview(t.Context(), lin, control.Edit{App: "shop", Base: control.Live, Change: control.PutRule(name, limit(name, 5))})
		if err != nil || strings.Contains(outcome.Warnings.Error(), "by wei, will set this anew") != warned {
			t.Errorf("an edit of %s gives the warnings %q, and %v", name, outcome.Warnings, err)
		}
	}
}
