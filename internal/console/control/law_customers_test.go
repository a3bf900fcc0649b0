package control_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// What a customer has spent, and a ban, belong to a rule whatever becomes of it. Only a reset takes them away.

var lawCustomers = []string{"ann", "bob", "cai"}

// An account is one customer under one rule, which is known by its desc.
type account struct{ rule, key string }

type ledger struct {
	used   map[account]int64
	banned map[account]bool
}

// isShared tells the limits whose count or bans all instances share.
func isShared(rule string) bool { return isQuota(rule) || isBan(rule) }

func isQuota(rule string) bool { return strings.HasPrefix(rule, "QUOTA") }

func isBan(rule string) bool { return strings.HasPrefix(rule, "BAN") }

func sharedIn(set *rules.Set) []*rules.Limit {
	return slices.DeleteFunc(slices.Clone(set.Limits), func(l *rules.Limit) bool { return !isShared(l.Desc) })
}

// serveCustomers does something that adds no release.
func (w *world) serveCustomers() {
	version := w.head().Version
	switch n := w.random.IntN(10); {
	case n < 3:
		w.call()
	case n < 4:
		w.reset()
	case n < 7:
		w.setTiers()
	default:
		w.decideOnTiers()
	}
	w.read()
	if w.head().Version != version {
		w.Fatal("serving a customer added a release")
	}
	w.checkCustomers()
}

// call reports what an instance would, under the identity that its release gives each rule.
func (w *world) call() {
	release, key, now := w.liveRelease(), pick(w, lawCustomers), time.Now()
	for _, l := range sharedIn(release.Rules) {
		w.tell("%s calls under %s", key, l.Desc)
		identity := release.Identities.Of(l.Name)
		if isBan(l.Desc) {
			count, _ := engine.CountName(l, key)
			w.awaitNextMillisecond()
			ban := wire.Ban{Rule: identity, Count: count, Key: key, Since: time.Now().UnixMilli(), Until: now.Add(time.Hour).UnixMilli()}
			w.must(w.db.PutBans(w.Context(), w.appID(), []wire.Ban{ban}))
			w.banned[account{l.Desc, key}] = true
			continue
		}
		w.awaitNextMillisecond()
		meter, at := engine.NewMeter(l), time.Now().UnixMilli()
		batch := wire.UsageBatch{Rule: identity, Keep: meter.Keep().Milliseconds()}
		batch.AddLabelled(wire.Spent{Count: meter.Count(key, nil)[0], Slot: at, At: at, Permits: 1}, wire.UsageLabel{Key: key})
		_, err := w.db.AddUsage(w.Context(), w.appID(), &wire.UsageReport{Sender: "gw", N: int64(w.fresh()), Batches: []wire.UsageBatch{batch}})
		w.must(err)
		w.used[account{l.Desc, key}]++
	}
}

// awaitNextMillisecond keeps a call after the last reset, as their order is that of their times.
func (w *world) awaitNextMillisecond() { time.Sleep(2 * time.Millisecond) }

// reset is sent from a page that may be several releases old, by someone who may lack the right.
func (w *world) reset() {
	onPage := sharedIn(w.releases[max(len(w.releases)-1-w.random.IntN(3), 0)].Set)
	if len(onPage) == 0 {
		return
	}
	l, key, actor := pick(w, onPage), pick(w, lawCustomers), pick(w, []record.Actor{person(0), person(editor), onlooker})
	err := w.console.ResetUsage(w.Context(), actor, w.app, record.UsageReset{Rule: l.Name, Key: key, Reason: "a ticket"})
	w.tell("%s resets %s under %s: %v", actor.Name, key, l.Name, err)
	switch {
	case actor.Name == onlooker.Name:
		w.wantRefusal(err, fault.Forbidden)
	case w.live()[spot{l.Desc, "name"}] != l.Name:
		w.wantRefusal(err, fault.NotFound)
	default:
		w.must(err)
		if w.banned[account{l.Desc, key}] {
			w.done["ban lifted"]++
		}
		if w.used[account{l.Desc, key}] > 0 {
			w.done["usage reset"]++
		}
		delete(w.used, account{l.Desc, key})
		delete(w.banned, account{l.Desc, key})
	}
}

func (w *world) wantRefusal(err error, kind fault.Kind) {
	w.Helper()
	if !fault.Is(err, kind) {
		w.Fatalf("got %v, want a refusal of kind %v", err, kind)
	}
}

// checkCustomers compares what support is told of each customer with the model.
func (w *world) checkCustomers() {
	w.Helper()
	w.checkTierTable()
	live, views := w.live(), insight.New(w.console, w.db, nil)
	for _, key := range lawCustomers {
		var got, want []string
		usage, err := views.Usage(w.Context(), onlooker, w.app, key)
		w.must(err)
		for _, u := range usage.Limits {
			if u.BannedUntil.IsZero() {
				got = append(got, fmt.Sprintf("%s: %d of %v", u.Rule, u.Used, u.Threshold))
			} else {
				got = append(got, u.Rule+": banned")
			}
		}
		for _, l := range sharedIn(w.head().Set) {
			threshold, hasTier := live[spot{l.Desc, "tier " + w.table[key]}]
			if !hasTier {
				threshold = live[spot{l.Desc, "threshold"}]
			}
			if isQuota(l.Desc) {
				want = append(want, fmt.Sprintf("%s: %d of %s", l.Name, w.used[account{l.Desc, key}], threshold))
			} else if w.banned[account{l.Desc, key}] {
				want = append(want, l.Name+": banned")
			}
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			w.Fatalf("wrong usage of %s: got %q; want %q", key, got, want)
		}
	}
}
