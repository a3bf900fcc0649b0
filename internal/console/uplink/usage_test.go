package uplink_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var support = record.Actor{Name: "support", Rights: record.Rights{Role: record.Admin}}

// A fleet is engines that exchange usage with real consoles, on a clock that the test moves.
type fleet struct {
	*testing.T
	consoletest.Console
	database string
	engines  []*engine.Engine
	version  int64
	now      int64
}

func planOf(t *testing.T, terms string) *rules.Limit {
	t.Helper()
	set, err := rules.Parse([]byte(`limits: [{name: plan, desc: d, resource: api, key: ["arg:0"], ` + terms + `}]`))
	if err != nil {
		t.Fatal(err)
	}
	return set.Limits[0]
}

func newFleet(t *testing.T, instances int, terms string) *fleet {
	t.Parallel()
	f := &fleet{T: t, database: pgtest.URL(t), now: engine.Now()}
	f.Console = consoletest.Open(t, f.database, nil)
	f.publish(consoletest.Only(planOf(t, terms)))
	for range instances {
		f.join(nil)
	}
	return f
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) app() record.App {
	app, err := f.Store.App(f.Context(), "shop")
	f.must(err)
	return app
}

func (f *fleet) publish(change control.Change) {
	f.version = f.MustPublish(f.version, change)
	for _, e := range f.engines {
		f.apply(e)
	}
}

func (f *fleet) apply(e *engine.Engine) {
	live, err := f.Control.Snapshot(f.Context(), f.app(), control.Live)
	f.must(err)
	e.SetIdentities(live.Identities)
	f.must(e.Apply(live.Set))
}

// join adds an instance, which starts from what was saved, if anything was.
func (f *fleet) join(saved *bytes.Buffer) *engine.Engine {
	e := engine.New()
	e.ShareUsage()
	if saved != nil {
		f.must(e.Restore(saved, time.Unix(0, f.now), f.now))
	}
	f.exchange(e)
	f.apply(e)
	f.engines = append(f.engines, e)
	for _, peer := range f.engines {
		peer.SetPeers(len(f.engines))
	}
	return e
}

// replaceAll puts one new instance with an empty folder in the place of all.
func (f *fleet) replaceAll() *engine.Engine {
	f.engines = nil
	return f.join(nil)
}

func (f *fleet) post(to consoletest.Console, up wire.UsageUp) (wire.UsageDown, error) {
	down, err := to.Uplink.ExchangeUsage(f.Context(), record.Actor{InstanceOf: "shop"}, "shop", false, func(into *wire.UsageUp) error {
		*into = up
		return nil
	})
	down.Clock = f.now / 1e6
	return down, err
}

func (f *fleet) exchange(e *engine.Engine) {
	e.CloseUsage(f.now)
	for inStep := false; !inStep; {
		up := e.NextUsage()
		down, err := f.post(f.Console, up)
		f.must(err)
		inStep = e.TakeUsage(&up, &down, f.now, f.now)
	}
}

func (f *fleet) seconds(n int) {
	for range n {
		f.now += int64(time.Second)
		for _, e := range f.engines {
			f.exchange(e)
		}
	}
}

type withKey struct {
	request.None
	key string
}

func (r withKey) Arg(int) (string, bool) { return r.key, true }

func (f *fleet) try(e *engine.Engine, key string, n int) (passed int) {
	for range n {
		c, v := f.begin(e, key)
		if v.Refusal == nil {
			passed++
		}
		c.Finish(engine.Success, f.now)
	}
	return passed
}

// begin decides a call. If that waits for the console, the instance has its exchange at once.
func (f *fleet) begin(e *engine.Engine, key string) (*engine.Call, engine.Verdict) {
	return f.beginWith(&engine.Call{OnWait: func() { f.exchange(e) }}, e, key)
}

func (f *fleet) beginWith(c *engine.Call, e *engine.Engine, key string) (*engine.Call, engine.Verdict) {
	return c, *e.Enter(c, &engine.Entry{Resource: "api", Request: withKey{key: key}}, f.now)
}

func (f *fleet) wantPassed(e *engine.Engine, key string, want int) {
	f.Helper()
	if got := f.try(e, key, want+10); got != want {
		f.Errorf("%d calls of %s passed, want %d", got, key, want)
	}
}

func (f *fleet) wantUsed(key string, want int64) {
	f.Helper()
	usage, err := f.Insight.Usage(f.Context(), support, "shop", key)
	f.must(err)
	if len(usage.Limits) != 1 || usage.Limits[0].Used != want {
		f.Errorf("the usage of %s is %+v, want %d", key, usage, want)
	}
}

func (f *fleet) fold() { f.must(f.Store.FoldUsage(f.Context(), f.app().ID, true)) }

const dailyHundred = "threshold: 100, window: 24h, scope: cluster"

func TestUsageCountsOnceHoweverOftenItIsSent(t *testing.T) {
	f := newFleet(t, 1, dailyHundred)
	e := f.engines[0]
	f.try(e, "alice", 7)
	var saved bytes.Buffer
	f.must(e.Save(&saved, 0, time.Unix(0, f.now), f.now))
	f.try(e, "alice", 3)
	e.CloseUsage(f.now)
	for _, console := range []consoletest.Console{f.Console, consoletest.Open(t, f.database, nil)} {
		_, err := f.post(console, e.NextUsage()) // and the answer is lost
		f.must(err)
	}
	f.seconds(1)
	f.wantUsed("alice", 10)

	f.engines = nil // killed, with seven in its folder that look unsent
	restarted := f.join(&saved)
	f.fold()
	f.wantUsed("alice", 10)
	f.wantPassed(restarted, "alice", 90)
}

func TestOneInstanceIsExactAtEveryStepOfAnExchange(t *testing.T) {
	for name, terms := range map[string]string{
		"sliding": "window: 24h", "month": "algorithm: fixed-window, window: month", "bucket": "algorithm: token-bucket, window: 24h",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1, "threshold: 100, scope: cluster, "+terms)
			e, passed := f.engines[0], 0
			for range 6 {
				passed += f.try(e, "alice", 10)
				e.CloseUsage(f.now)
				passed += f.try(e, "alice", 5)
				f.seconds(1)
			}
			if passed != 90 {
				t.Errorf("%d of the first 90 calls passed", passed)
			}
			f.wantPassed(e, "alice", 10)
		})
	}
}

func TestUsageSurvivesEdits(t *testing.T) {
	f := newFleet(t, 1, dailyHundred)
	used := 0
	renamed := planOf(t, "threshold: 200, algorithm: fixed-window, window: month, scope: cluster")
	renamed.Name = "monthly"
	for _, edit := range []control.Change{
		control.PutRule("plan", planOf(t, "threshold: 200, window: 1h, scope: cluster")),
		control.PutRule("plan", renamed),
		control.RollBack(1, ""),
		control.DeleteRule("plan"),
	} {
		used += f.try(f.engines[0], "alice", 10)
		f.seconds(1)
		f.publish(edit)
		f.replaceAll()
	}
	f.publish(control.RollBack(1, ""))
	f.wantUsed("alice", 40)
	f.wantPassed(f.replaceAll(), "alice", 100-used)
}

func TestChangingScopeBackAndForthCountsEachCallOnce(t *testing.T) {
	f := newFleet(t, 2, "threshold: 100, window: 24h")
	for _, terms := range []string{dailyHundred, "threshold: 100, window: 24h", dailyHundred} {
		for _, e := range f.engines {
			f.try(e, "alice", 10)
		}
		f.publish(control.PutRule("plan", planOf(t, terms)))
		f.seconds(4)
	}
	f.wantUsed("alice", 60)
	f.wantPassed(f.replaceAll(), "alice", 40)
}

func TestAnInstanceThatJoinsHasNoUnspentPart(t *testing.T) {
	f := newFleet(t, 2, "threshold: 90, window: 30s, scope: cluster")
	for _, e := range f.engines {
		f.wantPassed(e, "alice", 45)
	}
	f.seconds(1)
	joiner := f.join(nil)
	f.wantPassed(joiner, "alice", 0)
	f.seconds(30)
	f.wantPassed(joiner, "alice", 30)
}

func TestAResetVoidsWhatIsReportedLate(t *testing.T) {
	f := newFleet(t, 2, dailyHundred)
	f.now -= int64(time.Minute) // so that all of this is before the reset, which is on the real clock
	f.seconds(1)
	here, away := f.engines[0], f.engines[1]
	f.try(here, "alice", 20)
	f.try(here, "bob", 5)
	f.seconds(1)
	f.fold()
	f.try(away, "alice", 20)

	f.must(f.Control.ResetUsage(f.Context(), support, "shop", record.UsageReset{Rule: "plan", Key: "alice", Reason: "goodwill"}))
	f.wantUsed("alice", 0)
	f.now = engine.Now() + int64(time.Second)
	f.try(away, "alice", 3)
	for range 2 {
		f.seconds(1)
		f.wantUsed("alice", 3)
		f.fold()
	}
	f.wantUsed("bob", 5)
	f.wantPassed(f.replaceAll(), "alice", 97)

	audit, err := f.Insight.Audit(f.Context(), support, record.AuditFilter{App: "shop", Limit: 1})
	f.must(err)
	if e := audit.Entries[0]; e.Action != record.ResetUsage || e.Subject != "plan alice" || e.Reason != "goodwill" {
		t.Errorf("the audit has %+v", e)
	}
}

func TestAResetNeedsAQuotaAKeyAndAReason(t *testing.T) {
	f := newFleet(t, 0, dailyHundred)
	for says, reset := range map[string]record.UsageReset{
		"reason":     {Rule: "plan", Key: "alice", Reason: " "},
		"say which":  {Rule: "plan", Reason: "r"},
		"no rule":    {Rule: "other", Key: "alice", Reason: "r"},
		"nothing fo": {Rule: "plan", Key: engine.HashValue("nobody"), Reason: "r"},
	} {
		if err := f.Control.ResetUsage(f.Context(), support, "shop", reset); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: got %v, want an error with %q", reset, err, says)
		}
	}
}

func TestManyKeysAreLoadedListedAndPruned(t *testing.T) {
	const keys = 10_500 // over a page
	f := newFleet(t, 1, dailyHundred+", exceptions: {user-7: 500}")
	for i := range keys {
		f.try(f.engines[0], fmt.Sprint("user-", i), 1)
	}
	f.try(f.engines[0], "not\x00printable", 1)
	f.seconds(1)
	list := func() map[string]record.LimitUsage {
		all := map[string]record.LimitUsage{}
		f.must(f.Insight.ListUsage(f.Context(), support, "shop", "plan", func(page []record.LimitUsage) error {
			for _, u := range page {
				all[u.Key] = u
			}
			return nil
		}))
		return all
	}
	all := list()
	if len(all) != keys+1 || all["user-7"].Remaining != 499 || all[engine.HashValue("not\x00printable")].Used != 1 {
		t.Errorf("%d keys are listed, and user-7 has %+v", len(all), all["user-7"])
	}
	joiner := f.replaceAll()
	for i := 8; i < keys; i += 50 {
		f.wantPassed(joiner, fmt.Sprint("user-", i), 99)
	}

	inTwoDays := time.Now().Add(48 * time.Hour)
	f.must(f.Store.PruneUsage(f.Context(), f.app().ID, map[string]time.Duration{"plan": 7 * 24 * time.Hour}, inTwoDays))
	if left := len(list()); left != keys+1 {
		t.Errorf("pruning left %d keys of a limit whose window has become a week", left)
	}
	f.must(f.Store.PruneUsage(f.Context(), f.app().ID, nil, inTwoDays))
	if left := len(list()); left != 0 {
		t.Errorf("pruning left %d keys", left)
	}
}

func TestAnInstanceThatTheLogHasLeftBehindLoadsTheTotals(t *testing.T) {
	f := newFleet(t, 2, dailyHundred)
	here, away := f.engines[0], f.engines[1]
	f.try(here, "alice", 30)
	f.try(away, "alice", 10)
	f.exchange(here)
	conn, err := pgx.Connect(t.Context(), f.database)
	f.must(err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `UPDATE usage_log SET added_at = added_at - interval '1 hour'`)
	f.must(err)
	f.fold()
	if down, _ := f.post(f.Console, wire.UsageUp{After: new(int64(0))}); !down.Gone {
		t.Fatalf("the log still has %+v", down)
	}
	f.seconds(4)
	f.wantUsed("alice", 40)
	f.wantPassed(away, "alice", 60)
}

func TestAMalformedReportIsRefusedWhole(t *testing.T) {
	f := newFleet(t, 0, dailyHundred)
	good := wire.UsageBatch{Rule: "plan", Keep: 1000}
	good.AddLabelled(wire.Spent{Slot: 1, At: 1, Permits: 1}, wire.UsageLabel{Key: "alice"})
	for name, spoil := range map[string]func(*wire.UsageBatch){
		"cut short":   func(b *wire.UsageBatch) { b.Spent = b.Spent[:len(b.Spent)-1] },
		"a cut label": func(b *wire.UsageBatch) { b.Labels = b.Labels[:3] },
		"a NUL":       func(b *wire.UsageBatch) { b.Labels = []byte{1, 0, 0} },
		"a reset":     func(b *wire.UsageBatch) { b.Reset = true },
	} {
		bad := good
		spoil(&bad)
		_, err := f.post(f.Console, wire.UsageUp{Report: &wire.UsageReport{Sender: "a", N: 1, Batches: []wire.UsageBatch{good, bad}}})
		if !fault.Is(err, fault.Malformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	down, err := f.post(f.Console, wire.UsageUp{After: new(int64(0))})
	if err != nil || len(down.Batches) != 0 {
		t.Errorf("the log has %+v (%v)", down, err)
	}
}
