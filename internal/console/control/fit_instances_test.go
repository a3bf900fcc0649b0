package control_test

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestAReviewSaysWhenOlderInstancesMayCountAClusterLimitApart(t *testing.T) {
	c := startConsole(t, pgtest.URL(t), nil)
	shared := func(name, resource string) *rules.Limit {
		l := limit(name, 10)
		l.Scope, l.Resource = rules.Cluster, resource
		return l
	}
	expect := func(what string, change control.Change, warned bool) {
		t.Helper()
		got, err := c.Control.Publish(t.Context(), consoletest.Admin, control.Edit{App: "shop", Base: control.Live, Reason: "a test", Change: change})
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(got.Warnings.Error(), "older Sluice") != warned {
			t.Errorf("%s: the warnings are %q", what, got.Warnings.Error())
		}
	}
	c.MustPublish(0, only(shared("a", "pay"), shared("b", "pay"), limit("own", 1)))
	c.Connect("new", wire.Status{Signing: wire.Signing{TakesHandovers: true}})
	c.Connect("on-a-file", wire.Status{Source: wire.FromFile})
	expect("a rename with no older instance", control.PutRule("a", shared("a2", "pay")), false)

	c.Connect("old", wire.Status{})
	expect("a rename of a limit that is not shared", control.PutRule("own", limit("own2", 1)), false)
	expect("a rename", control.PutRule("b", shared("b2", "pay")), true)
	expect("an old name for something else", control.PutRule("", shared("a", "search")), true)
	expect("a rename back", control.PutRule("b2", shared("b", "pay")), false)
}
