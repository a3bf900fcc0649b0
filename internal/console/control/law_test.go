package control_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/rules"
)

var (
	lawSequences = flag.Int("law.sequences", 100, "how many sequences the law is tried on")
	lawSeed      = flag.Int("law.seed", 1, "the seed of the first sequence")
)

const (
	stepsInASequence = 30
	mostFaultsShown  = 5
)

// What is published is the diff that was shown, and it undoes nobody's work unseen.
func TestTheLawOfChanges(t *testing.T) {
	t.Parallel()
	db, err := store.Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	faults, done := 0, map[string]int{}
	for seed := *lawSeed; seed < *lawSeed+*lawSequences && faults < mostFaultsShown; seed++ {
		w := &world{db: db, app: fmt.Sprint("app", seed), random: rand.New(rand.NewPCG(uint64(seed), 0)), done: done}
		if !t.Run(fmt.Sprint("seed ", seed), w.run) {
			faults++
		}
	}
	t.Log(done)
	for _, deed := range []string{
		"published", "conflict", "outdated", "applied", "apply stopped", "started", "diff moved", "expired",
		"promoted", "canary", "second canary", "canary overridden", "canary overtaken", "canary kept", "canary ended", "canary moved on",
		"canary held", "needs an admin", "usage reset", "ban lifted", "tiers set", "tiers approved", "unknown tier", "tier lost",
	} {
		if done[deed] == 0 && *lawSequences >= 100 {
			t.Errorf("no sequence came to %q", deed)
		}
	}
}

// A world is one app, the people who work on it, and the model of what they have done.
type world struct {
	*testing.T
	model
	ledger
	tierModel
	db      *store.Store
	console *control.Service
	app     string
	random  *rand.Rand
	done    map[string]int
	story   []string
	counter int

	releases  []record.Rules // the live one last
	forms     [3]*form       // what each person has open
	waiting   []*proposed
	file      *rules.Set // as it was last applied
	approvals bool
	trial     *trial // the canary that runs
}

// editor is the one person who is no admin.
const editor = 2

var onlooker = record.Actor{Name: "onlooker", Rights: record.Rights{Role: record.Viewer}}

func person(n int) record.Actor {
	role := record.Admin
	if n == editor {
		role = record.Editor
	}
	return record.Actor{Name: fmt.Sprint("user", n), UserID: int64(n + 1), Rights: record.Rights{Role: role}}
}

func (w *world) run(t *testing.T) {
	w.T = t
	defer func() {
		if t.Failed() {
			t.Log("\n" + strings.Join(w.story, "\n"))
		}
	}()
	w.restart()
	w.create()
	for range stepsInASequence {
		switch n := w.random.IntN(100); {
		case n < 9:
			w.workOnCanary()
		case n < 66:
			w.work(w.random.IntN(len(w.forms)))
		case n < 74:
			w.apply()
		case n < 81 && len(w.timed) > 0:
			w.expire(pick(w, w.timed).plan)
		case n < 81:
			w.decide()
		case n < 83:
			w.restart()
		case n < 85 && !w.approvals:
			w.requireApproval()
		default:
			w.decide()
		}
		w.endOrphans()
		if w.random.IntN(4) == 0 || w.approvals && w.random.IntN(3) == 0 {
			w.serveCustomers()
		}
	}
	for len(w.timed) > 0 {
		w.expire(pick(w, w.timed).plan)
	}
	w.checkCustomers()
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal("an error: ", err)
	}
}

// fresh returns a number that the sequence has not had, so that two people never happen to type the same.
func (w *world) fresh() int {
	w.counter++
	return 100 + w.counter
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) head() record.Rules { return w.releases[len(w.releases)-1] }

func (w *world) appID() int64 {
	app, err := w.db.App(w.Context(), w.app)
	w.must(err)
	return app.ID
}

func (w *world) restart() {
	var err error
	w.console, err = control.New(w.Context(), w.db, traffic.New(w.db, traffic.Retention{}), nil)
	w.must(err)
}

func (w *world) create() {
	orders, search, total, perUser := route("orders"), route("search"), limit("total", 1), limit("per-user", 2)
	orders.Desc, search.Desc, total.Desc, perUser.Desc = "ORDERS", "SEARCH", "TOTAL", "PER-USER"
	total.Resource, perUser.Resource, perUser.Key = "orders", "orders", []rules.Key{"header:X-User"}
	w.file = rules.NewSet(rules.Settings{}, []rules.Rule{orders, search, total, perUser})
	// Few rules make people meet, so each sequence starts with only some of the other sorts.
	for _, sort := range limitSorts[1:] {
		if w.random.IntN(4) > 0 {
			w.file = w.file.With("", w.newLimitOf(sort, w.file))
		}
	}
	if w.random.IntN(2) == 0 {
		w.file = w.file.Without(total.Name)
	}
	w.model = model{lasting: factsOf(w.file), written: map[spot]writing{}}
	w.ledger = ledger{used: map[account]int64{}, banned: map[account]bool{}}
	w.tierModel = tierModel{table: map[string]string{}, askedAt: map[string]int{}}
	_, _, err := w.applyFile(w.file, "the first", false)
	w.must(err)
	w.check("the first apply")
	w.call()
	if w.someLimitHas(lawTiers[1]) {
		w.sendTiers(person(0), &tierEdit{tiers: map[string]string{lawCustomers[0]: lawTiers[1]}, askedAt: w.fresh()}, false)
	}
}

func (w *world) requireApproval() {
	_, err := w.console.SetApproval(w.Context(), person(0), w.app, true, because)
	w.must(err)
	w.approvals = true
	w.tell("the app needs approval")
}

// endOrphans ends each temporary change whose limit has been removed. The model does not say
// whether one holds again for a limit that comes back in its time.
func (w *world) endOrphans() {
	for _, t := range slices.Clone(w.timed) {
		if slices.ContainsFunc(t.limits, func(rule string) bool { return !w.live().has(rule) }) {
			w.expire(t.plan)
		}
	}
}

func (w *world) expire(plan int64) {
	w.tell("plan %d ends", plan)
	w.must(w.console.ExpireNow(w.Context(), plan))
	w.end(plan)
	w.done["expired"]++
	w.check("an expiry")
}

// read brings w.releases up to date.
func (w *world) read() {
	live, err := w.console.Rules(w.Context(), person(0), w.app, control.Live)
	w.must(err)
	if len(w.releases) == 0 || live.Version != w.head().Version {
		w.releases = append(w.releases, live)
	}
}

// check compares the live rules with the model's.
func (w *world) check(after string) {
	w.Helper()
	w.read()
	got, want := factsOf(w.head().Set), w.live()
	if !maps.Equal(got, want) {
		w.Fatalf("wrong rules after %s: got %v; want %v", after, want.to(got), got.to(want))
	}
	w.checkCanary(after)
}

// checkShown compares the release after a version with the diff that was shown for it.
func (w *world) checkShown(what string, version int64, shown []rules.Change) {
	w.Helper()
	made, err := insight.New(w.console, w.db, nil).Diff(w.Context(), person(0), w.app, version, control.Live)
	w.must(err)
	if text(made) != text(shown) {
		w.Fatalf("another diff than was shown, by %s: %s was shown, and %s published", what, text(shown), text(made))
	}
}

// text leaves out the lines that only say for how long an entry stays, or what becomes of a canary.
func text(changes []rules.Change) string {
	var lines []string
	for _, c := range changes {
		if !strings.HasSuffix(c.Field, "expires") && !strings.HasSuffix(c.Field, "on the canary") {
			line, _ := json.Marshal(c)
			lines = append(lines, string(line))
		}
	}
	return strings.Join(lines, " ")
}

// checkSeen fails if change undoes what someone did since base, and its author was not told who and why.
func (w *world) checkSeen(what string, change, base facts, told []string) {
	w.Helper()
	live := w.live()
	for at := range live.to(live.with(change)) {
		if by, someones := w.written[at]; someones && live[at] != base[at] && !slices.Contains(told, by.reason) {
			w.Fatalf("work undone unseen, by %s: %v, which %q set; the notices named %q", what, at, by.reason, told)
		}
	}
}

// apply edits the rule file, which has perhaps been brought up to date first, and applies it.
func (w *world) apply() {
	if w.approvals {
		return
	}
	file := w.file
	if w.random.IntN(3) == 0 && len(w.timed) == 0 {
		file = w.head().Set
	}
	file = w.editedFile(file)
	reason, before, last := fmt.Sprint("apply ", w.fresh()), w.live(), factsOf(w.file)
	w.tell("%s: %v", reason, before.to(factsOf(file)))
	outcome, told, err := w.applyFile(file, reason, false)
	if len(told) > 0 {
		w.done["apply stopped"]++
		if !slices.ContainsFunc(slices.Collect(maps.Keys(last.to(before))), func(at spot) bool { return before[at] != factsOf(file)[at] }) {
			w.Fatalf("apply stopped for nothing, naming %q", told)
		}
		w.check("an apply that stopped")
		if w.random.IntN(2) == 0 {
			return
		}
		w.tell("it stops at %q, and is told to overwrite", told)
		outcome, _, err = w.applyFile(file, reason, true)
	}
	w.must(err)
	version := w.head().Version
	w.read()
	w.checkShown("apply", version, outcome.Changes)

	// The file holds, but it may leave a temporary change in force.
	change, now := before.to(factsOf(file)), factsOf(w.head().Set)
	for _, t := range w.timed {
		maps.DeleteFunc(change, func(at spot, _ string) bool {
			_, temporary := t.facts[at]
			return temporary && now[at] == before[at]
		})
	}
	outside := maps.Clone(change)
	maps.DeleteFunc(outside, func(at spot, _ string) bool { return w.written[at].fromFile })
	w.checkSeen("apply", outside, last, told)
	w.change(change, 0, writing{reason, true})
	w.file = file
	w.done["applied"]++
	w.check("apply")
}
