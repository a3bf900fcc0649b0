package control_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestACrashIsSeenThoughTheNextRunKeepsTheBoot(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ ended, nextRun, want, live string }{
		"a crash":          {"stopped = false", "second", "never got all the counts of gw-a", "a=10 b=20"},
		"a clean restart":  {"stopped = true", "second", "stayed within", "a=5 b=20"},
		"a new connection": {"stopped = false", "first", "stayed within", "a=5 b=20"},
	} {
		t.Run(name, func(t *testing.T) {
			f := startThree(t)
			p := f.file(wei, control.PutRule("a", limit("a", 5)), thenAll(1))
			calm := running(p, wire.Counts{Pass: 100})
			greet := func(run string) {
				hello := wire.Hello{ID: "gw-a", Boot: "boot-gw-a", Run: run}
				if _, err := f.conns["gw-a"].Greet(t.Context(), wire.Up{Hello: &hello, Status: calm.Status}); err != nil {
					t.Fatal(err)
				}
			}
			greet("first")
			f.alter("gw-a", test.ended)
			greet(test.nextRun)
			f.wantVerdict(p, "gw-a", calm, test.want)
			f.WantLive(test.live)
		})
	}
}

// demote leaves lin an editor.
func (f fleet) demote() {
	f.t.Helper()
	const add = `INSERT INTO users (name, password_hash, role, app_roles) VALUES ($1, '', 'editor', '{}')`
	if _, err := f.db.Exec(f.t.Context(), add, lin.Name); err != nil {
		f.t.Fatal(err)
	}
}

func newRoute() control.Change {
	return control.PutRule("", &rules.Route{
		Meta: rules.Meta{Name: "pay", Desc: "d"}, Match: rules.Match{Paths: []string{"/pay"}}, Upstreams: []string{"http://127.0.0.1:1"},
	})
}

func TestThenAllNeedsTheRightsThatItsChangeNeeds(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]control.Change{"only an admin": newRoute(), "stayed within": control.PutRule("a", limit("a", 5))} {
		t.Run(want, func(t *testing.T) {
			f := startThree(t)
			p := f.file(lin, change, thenAll(1))
			f.demote()
			calm := running(p, wire.Counts{Pass: 100})
			for i := range calm.Reports {
				calm.Reports[i].Resources = map[string]wire.Counts{"pay": {Pass: 100}}
			}
			f.wantVerdict(p, "gw-a", calm, want)
			if stays := f.attend(p).OnTrial(); stays != (want == "only an admin") {
				t.Errorf("it stays a canary: %v", stays)
			}
		})
	}
}

func TestAScheduledChangeOfUpstreamsIsHeldOnceItsAuthorIsNoAdmin(t *testing.T) {
	f := startThree(t)
	schedule := func(name string, intent record.Intent) record.Plan {
		d := sale(time.Now().Add(time.Hour), time.Time{}, intent)
		d.Name = name
		return f.ok(f.SavePlan(t.Context(), lin, d, true))
	}
	f.MustPublish(control.Live, newRoute())
	elsewhere := rules.Amendment{Rule: "pay", Set: map[string]json.RawMessage{"upstreams": []byte(`["http://127.0.0.1:2"]`)}}
	moved := schedule("move", record.Intent{App: "shop", Changes: []rules.Amendment{elsewhere}})
	lowered := schedule("lower", setting("shop", "a", 5))
	f.demote()
	f.await(moved, record.Waiting)
	f.await(lowered, record.Scheduled)
}

func TestShadowHoldsForEnvoysOverridesUntilItsEnd(t *testing.T) {
	c, _ := startShop(t)
	inShadow := func() bool { return c.RulesAt(control.Live).Settings.EnvoyOverrides == rules.Shadow }
	withoutEnvoy := c.file(wei, control.ShadowLimits(), lasting(time.Hour))
	if inShadow() {
		t.Error("an app without Envoy has got a setting that older instances refuse")
	}
	c.ok(c.decide(wei, "end", withoutEnvoy))

	described := &rules.Limit{Meta: rules.Meta{Name: "users", Desc: "d"}, Resource: "edge", Descriptor: []string{"user"}, Threshold: 1}
	c.MustPublish(control.Live, control.PutRule("", described))
	p := c.file(wei, control.ShadowLimits(), lasting(time.Hour))
	during := inShadow()
	c.ok(c.decide(wei, "end", p))
	if !during || inShadow() {
		t.Errorf("overrides are in shadow meanwhile: %v, and afterwards: %v", during, inShadow())
	}
}
