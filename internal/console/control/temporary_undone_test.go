package control_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
)

func (c console) wantUndone(p record.Plan, want bool) {
	c.t.Helper()
	listed, err := c.Plans(c.t.Context(), lin, "shop", 0)
	if err != nil {
		c.t.Fatal(err)
	}
	row := listed[slices.IndexFunc(listed, func(other record.Plan) bool { return other.ID == p.ID })]
	read := c.ok(c.Plan(c.t.Context(), lin, p.ID))
	if row.Undone() != want || read.Undone() != want {
		c.t.Errorf("plan %d is undone: %t in the list, %t by itself; want %t", p.ID, row.Undone(), read.Undone(), want)
	}
}

func TestARollbackLeavesNothingOfATemporaryChangeInForce(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]control.Change{
		"a field":        control.PutRule("a", limit("a", 99)),
		"a new name":     control.PutRule("a", limit("z", 10)),
		"an added rule":  control.PutRule("", limit("c", 1)),
		"a removed rule": control.DeleteRule("a"),
		"a blocked key":  block("bot"),
		"a moved route":  control.MoveRoute("two", 1),
		"a shadow":       control.ShadowLimits(),
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := startShop(t)
			before := c.MustPublish(control.Live, only(route("one"), route("two"), limit("a", 10), perHost()))
			p := c.file(lin, change, lasting(time.Hour))
			c.wantUndone(p, false)
			c.MustPublish(control.Live, control.PutRule("", limit("unrelated", 1)))
			c.wantUndone(p, false)
			c.MustPublish(control.Live, control.RollBack(before, ""))
			c.wantUndone(p, true)
		})
	}
}

func TestATemporaryChangeIsUndoneOnlyOnceAllOfItIs(t *testing.T) {
	c, _ := startShop(t)
	p := c.file(lin, only(limit("a", 11), limit("b", 21)), lasting(time.Hour))
	c.MustPublish(control.Live, control.RollBack(1, "a"))
	c.wantUndone(p, false)
	c.MustPublish(control.Live, control.PutRule("b", limit("renamed", 21)))
	c.wantUndone(p, false)
	c.MustPublish(control.Live, control.PutRule("renamed", limit("renamed", 30)))
	c.wantUndone(p, true)
}

func TestATemporaryChangeThatALaterOneCoversIsNotUndone(t *testing.T) {
	c, _ := startShop(t)
	first := c.file(lin, control.PutRule("a", limit("a", 11)), lasting(2*time.Hour))
	second := c.file(lin, control.PutRule("a", limit("a", 12)), lasting(time.Hour))
	c.wantUndone(first, false)
	c.MustPublish(control.Live, control.RollBack(1, ""))
	c.wantUndone(first, true)
	c.wantUndone(second, true)
}

func TestAnAddedRuleThatWillOutlastTheEndIsNotSaidToEnd(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		edits []control.Change
		stays bool
	}{
		"renamed":                  {[]control.Change{control.PutRule("c", limit("z", 1))}, false},
		"edited":                   {[]control.Change{control.PutRule("c", limit("c", 2))}, true},
		"removed and brought back": {[]control.Change{control.RollBack(1, ""), control.RollBack(2, "")}, true},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := startShop(t)
			p := c.file(lin, control.PutRule("", limit("c", 1)), lasting(time.Hour))
			for _, edit := range test.edits {
				c.MustPublish(control.Live, edit)
			}
			c.wantUndone(p, test.stays)
			c.ok(c.decide(lin, "end", p))
			if limits := c.RulesAt(control.Live).Limits; (len(limits) == 3) != test.stays {
				t.Errorf("the end left %d limits", len(limits))
			}
		})
	}
}
