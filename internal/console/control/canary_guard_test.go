package control_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A fleet has gw-a, gw-b and gw-c, and lets a test say how they fared.
type fleet struct {
	console
	db    *pgx.Conn
	conns map[string]*uplink.Conn
}

func startThree(t *testing.T) fleet {
	c, database := startShop(t)
	db, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close(t.Context()) })
	f := fleet{console: c, db: db, conns: map[string]*uplink.Conn{}}
	for _, id := range []string{"gw-a", "gw-b", "gw-c"} {
		f.conns[id] = c.Connect(id, inZone("a"))
	}
	return f
}

// alter sets columns of an instance's run.
func (f fleet) alter(id, columns string) {
	f.t.Helper()
	if _, err := f.db.Exec(f.t.Context(), `UPDATE boots SET `+columns+` WHERE boot = 'boot-' || $1`, id); err != nil {
		f.t.Fatal(err)
	}
}

func (f fleet) attend(p record.Plan) record.Plan {
	f.t.Helper()
	if err := f.AttendNow(f.t.Context(), p.ID); err != nil {
		f.t.Fatal(err)
	}
	return f.ok(f.Plan(f.t.Context(), lin, p.ID))
}

// running is what an instance says that runs p's canary, and counts the same in each guarded second.
func running(p record.Plan, each wire.Counts) wire.Up {
	status, reports := inZone("a"), secondsOf(p)
	status.Version, status.Canary = p.Steps[0].Trial.Version, p.ID
	for i := range reports {
		reports[i].Total, reports[i].Canary = each, p.ID
	}
	return wire.Up{Status: &status, Reports: reports}
}

// awaitSecondsOf waits until an instance could have counted what it reports.
func (f fleet) awaitSecondsOf(up wire.Up) {
	f.t.Helper()
	for _, r := range up.Reports {
		consoletest.Eventually(f.t, "a second to pass", func() bool { return time.Now().Unix() > r.Second })
	}
}

// calmAtFirst has gw-a run p's canary, and report enough requests in its first second.
func (f fleet) calmAtFirst(p record.Plan) {
	f.t.Helper()
	up := running(p, wire.Counts{Pass: 100})
	up.Reports = up.Reports[:1]
	f.awaitSecondsOf(up)
	f.speak(f.conns["gw-a"], up)
}

// wantVerdict has an instance say the same until the guard has decided.
func (f fleet) wantVerdict(p record.Plan, id string, up wire.Up, want string) {
	f.t.Helper()
	f.awaitSecondsOf(up)
	consoletest.Eventually(f.t, "a verdict", func() bool {
		f.speak(f.conns[id], up)
		p = f.attend(p)
		return !p.State.Open() || len(p.Verdict) > 0
	})
	if said := fmt.Sprint(p.State, " ", p.Note, p.Verdict.English()); !strings.Contains(said, want) {
		f.t.Errorf("the plan says %q, want %q", said, want)
	}
}

func thenAll(instances int) record.Terms {
	return record.Terms{Guard: briefGuard.Guard, Canary: &record.Canary{Instances: instances, ThenAll: true}}
}

func TestAGuardNeedsOutcomesToJudgeErrors(t *testing.T) {
	t.Parallel()
	const unknown = "cannot judge their errors"
	for name, test := range map[string]struct {
		each       wire.Counts
		want, live string
	}{
		"a gateway":                  {wire.Counts{Pass: 100, Latency: []int64{100}}, "stayed within", "a=5 b=20"},
		"behind forward auth":        {wire.Counts{Pass: 100}, unknown, "a=10 b=20"},
		"few calls have a ticket":    {wire.Counts{Pass: 100, Latency: []int64{10}}, unknown, "a=10 b=20"},
		"errors that the rest hides": {wire.Counts{Pass: 100, Errors: 4, Latency: []int64{60}}, unknown, "a=10 b=20"},
	} {
		t.Run(name, func(t *testing.T) {
			f, terms := startThree(t), thenAll(1)
			terms.Guard = &record.Guard{Within: briefGuard.Guard.Within, MaxErrors: new(0.05)}
			p := f.file(wei, control.PutRule("a", limit("a", 5)), terms)
			f.wantVerdict(p, "gw-a", running(p, test.each), test.want)
			f.WantLive(test.live)
		})
	}
}

func TestAReviewSaysThatDecideSeesNoErrors(t *testing.T) {
	f := startThree(t)
	f.alter("gw-a", "kind = 'decide'")
	guard := &record.Guard{Within: briefGuard.Guard.Within, MaxErrors: new(0.05)}
	f.wantSaid(control.PutRule("a", limit("a", 5)), record.Terms{Guard: guard}, "cannot see errors through forward auth")
}

func TestAStoppedCanaryInstanceIsReplaced(t *testing.T) {
	f := startThree(t)
	p := f.file(wei, control.PutRule("a", limit("a", 5)), onCanary("1"))
	wantChosen := func(want string) {
		t.Helper()
		f.alter("gw-b", "seen_at = now()")
		f.attend(p)
		if got := f.signed(f.Store).Canary.Instances; len(got) != 1 || got[0] != want {
			t.Errorf("the canary goes to %v, want %s", got, want)
		}
	}
	f.alter("gw-a", "seen_at = now() - interval '1 minute'")
	wantChosen("gw-a")

	// A pod that died is no less lost because a new one has come.
	for _, id := range []string{"gw-a", "gw-b"} {
		f.alter(id, `status = status || '{"pod": true}'`)
	}
	wantChosen("gw-a")

	f.alter("gw-a", "stopped = true")
	wantChosen("gw-b")
}

func TestAKilledInstancesCanaryIsTakenBack(t *testing.T) {
	f := startThree(t)
	p := f.file(wei, control.PutRule("a", limit("a", 5)), thenAll(1))
	f.calmAtFirst(p)
	f.alter("gw-a", "seen_at = now() - interval '15 seconds'")
	f.wantVerdict(p, "gw-b", wire.Up{}, "rolled-back No instance of shop runs the canary")
	f.wantCanary(0, "a=10 b=20")
}

func TestACanaryWhoseInstanceCrashedAndCameBackIsNotJudgedGood(t *testing.T) {
	f := startThree(t)
	p := f.file(wei, control.PutRule("a", limit("a", 5)), thenAll(1))
	calm := running(p, wire.Counts{Pass: 100})
	f.speak(f.conns["gw-a"], wire.Up{Status: calm.Status})
	f.alter("gw-a", "boot = 'crashed'")
	f.conns["gw-a"] = f.Connect("gw-a", *calm.Status)
	f.wantVerdict(p, "gw-a", calm, "never got all the counts of gw-a")
	f.WantLive("a=10 b=20")
}

func TestAGuardJudgesAnEditedCanaryAfresh(t *testing.T) {
	f := startThree(t)
	p := f.file(wei, only(limit("a", 1), limit("b", 2)), thenAll(1))
	f.calmAtFirst(p)
	urgent := f.file(lin, control.PutRule("a", limit("a", 500)), lasting(time.Hour))
	f.wantVerdict(p, "gw-a", wire.Up{}, "too few requests to judge")

	// The value that returns has never been judged. By now the plan has asked for a person's decision.
	f.ok(f.decide(lin, "end", urgent))
	p = f.ok(f.Plan(t.Context(), lin, p.ID))
	if p.GuardUntil.IsZero() || p.Canary.ThenAll {
		t.Errorf("it is guarded until %v, and its canary is %+v", p.GuardUntil, p.Canary)
	}
}

func onOrders(threshold float64) *rules.Limit {
	l := limit("a", threshold)
	l.Resource = "orders"
	return l
}

func TestWhatACanaryServedBeforeARenameIsNotCountedAmongTheRest(t *testing.T) {
	f := startThree(t)
	f.MustPublish(control.Live, only(route("orders"), onOrders(10)))
	p := f.file(wei, control.PutRule("a", onOrders(1)), onCanary("1"))
	for id, report := range map[string]wire.Report{
		"gw-a": {Total: wire.Counts{Pass: 1, Block: 7}, Canary: p.ID},
		"gw-b": {Total: wire.Counts{Pass: 9}},
	} {
		report.N, report.Second, report.Resources = 1, p.Started.Unix()+1, wire.CountsByName{"orders": report.Total}
		up := wire.Up{Reports: []wire.Report{report}}
		f.awaitSecondsOf(up)
		f.speak(f.conns[id], up)
	}
	f.MustPublish(control.Live, control.PutRule("orders", route("checkout")))

	want := record.Comparison{Resource: "checkout", Canary: record.Health{Requests: 8, Refused: 7}, Rest: record.Health{Requests: 9}}
	if rows := f.ok(f.Plan(t.Context(), lin, p.ID)).Steps[0].Sides.Rows; len(rows) != 2 || rows[1] != want {
		t.Errorf("the sides are %+v, want %+v on the route", rows, want)
	}
}

// reuseOrders renames the route orders to checkout, and gives its name to a new one.
func (f fleet) reuseOrders() {
	f.MustPublish(control.Live, control.PutRule("orders", route("checkout")))
	f.MustPublish(control.Live, control.PutRule("", route("orders")))
}

func TestACanaryIsNotChargedWithANewRouteOfAnOldName(t *testing.T) {
	f := startThree(t)
	f.MustPublish(control.Live, only(route("orders"), onOrders(10)))
	p := f.file(wei, control.PutRule("a", onOrders(1)), onCanary("1"))
	report := func(n uint64, second int64, counts wire.CountsByName) {
		r := wire.Report{N: n, Second: second, Canary: p.ID, Resources: counts}
		for _, c := range counts {
			r.Total.Add(c)
		}
		up := wire.Up{Reports: []wire.Report{r}}
		f.awaitSecondsOf(up)
		f.speak(f.conns["gw-a"], up)
	}
	wantOn := func(resource string) {
		t.Helper()
		want := record.Comparison{Resource: resource, Canary: record.Health{Requests: 10, Refused: 7}}
		if rows := f.ok(f.Plan(t.Context(), lin, p.ID)).Steps[0].Sides.Rows; len(rows) != 2 || rows[1] != want {
			t.Errorf("the sides are %+v, want %+v on the route", rows, want)
		}
	}
	report(1, p.Started.Unix()+1, wire.CountsByName{"orders": {Pass: 1, Block: 7}})
	f.reuseOrders()
	report(2, time.Now().Unix()+1, wire.CountsByName{"checkout": {Pass: 2}, "orders": {Pass: 500}})
	wantOn("checkout")

	f.ok(f.decide(wei, "end", f.ok(f.Plan(t.Context(), lin, p.ID))))
	f.MustPublish(control.Live, control.PutRule("checkout", route("pay")))
	f.MustPublish(control.Live, control.PutRule("", route("checkout")))
	wantOn("pay")
}

func TestAGuardKeepsToItsRouteWhenANewOneTakesTheName(t *testing.T) {
	f := startThree(t)
	f.MustPublish(control.Live, only(route("orders"), onOrders(10)))
	p := f.file(wei, control.PutRule("a", onOrders(1)), briefGuard)
	f.reuseOrders()
	up := wire.Up{Reports: secondsOf(p)}
	for i := range up.Reports {
		up.Reports[i].Total = wire.Counts{Pass: 1000, Block: 50}
		up.Reports[i].Resources = wire.CountsByName{"checkout": {Block: 50}, "orders": {Pass: 1000}}
	}
	f.alter("gw-b", "stopped = true")
	f.alter("gw-c", "stopped = true")
	f.wantVerdict(p, "gw-a", up, "rolled-back")
}
