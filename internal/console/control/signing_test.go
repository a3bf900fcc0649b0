package control_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func storedEnvelope(t *testing.T, c consoletest.Console) string {
	t.Helper()
	app, err := c.Store.App(t.Context(), "shop")
	live, unread := c.Store.Sealed(t.Context(), app.ID)
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	return string(live.Envelope)
}

func TestANewKeySignsTheSameRelease(t *testing.T) {
	database := pgtest.URL(t)
	here, there := consoletest.Start(t, database, nil), consoletest.Open(t, database, nil)
	here.MustPublish(0, consoletest.Only(consoletest.Limit("a", 1)))
	here.Connect("gw", wire.Status{Side: wire.Side{TakesCanary: true}, Signing: wire.Signing{TakesHandovers: true}})
	here.Connect("gw2", wire.Status{Side: wire.Side{TakesCanary: true}, Signing: wire.Signing{TakesHandovers: true}})
	publish := func(terms record.Terms, all ...rules.Rule) {
		edit := control.Edit{App: "shop", Base: control.Live, Reason: "x", Change: consoletest.Only(all...), Terms: terms}
		if _, err := here.Control.Publish(t.Context(), consoletest.Admin, edit); err != nil {
			t.Fatal(err)
		}
	}
	publish(record.Terms{ExpiresIn: new(rules.Duration(time.Hour))}, consoletest.Limit("a", 2))
	publish(record.Terms{Canary: &record.Canary{Instances: 1}}, consoletest.Limit("a", 2), consoletest.Limit("b", 3))
	before := here.OpenEnvelope(storedEnvelope(t, here))

	if _, err := here.Control.ReplaceKey(t.Context(), consoletest.Admin, record.KeyReplacement{Reason: "leaked"}); err != nil {
		t.Fatal(err)
	}
	after := here.OpenEnvelope(storedEnvelope(t, here))
	if len(before.Ends) != 1 || before.Canary == nil || !reflect.DeepEqual(before, after) {
		t.Errorf("%+v has become %+v", before, after)
	}
	// The other console has not heard of the new key.
	version := there.MustPublish(control.Live, consoletest.Only(consoletest.Limit("a", 2), consoletest.Limit("c", 4)))
	if got := here.OpenEnvelope(storedEnvelope(t, here)).Version; got != version {
		t.Errorf("the new key signed version %d, want %d", got, version)
	}
}

func TestInstancesThatCannotFollowAreNamedFirst(t *testing.T) {
	c := consoletest.Start(t, pgtest.URL(t), nil)
	c.MustPublish(0, consoletest.Only(consoletest.Limit("a", 1)))
	c.Connect("elder", wire.Status{})
	c.Connect("on-a-file", wire.Status{Source: wire.FromFile})
	old := c.Control.PublicKey()
	replace := func(cutOff bool) error {
		_, err := c.Control.ReplaceKey(t.Context(), consoletest.Admin, record.KeyReplacement{Reason: "leaked", Old: old, CutOff: cutOff})
		return err
	}
	err := replace(false)
	if !fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), ": shop/elder.") || c.Control.PublicKey() != old {
		t.Fatalf("with an older instance: %v", err)
	}
	if err := replace(true); err != nil || c.Control.PublicKey() == old {
		t.Fatalf("cutting it off: %v", err)
	}
	if err := replace(true); !fault.Is(err, fault.Conflict) {
		t.Errorf("the same call again: %v", err)
	}
}
