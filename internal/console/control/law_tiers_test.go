package control_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
)

// The tier table is a map that no release touches. Of two changes to a key, the one that was asked for later holds.

// Every quota has the first of these, and edits give and take the others.
var lawTiers = []string{"basic", "silver", "gold"}

type tierModel struct {
	table    map[string]string
	askedAt  map[string]int // of the change that last set each key
	requests []*tierEdit
}

type tierEdit struct {
	tiers   map[string]string // "" removes a key
	replace bool
	askedAt int

	plan int64
	seen *record.Plan // as its approver last saw it
}

// set makes an edit, and returns the tier that it gives each key that it changes.
func (m *tierModel) set(e *tierEdit) map[string]string {
	changed := map[string]string{}
	for _, key := range lawCustomers {
		tier, listed := e.tiers[key]
		isDropped := e.replace && m.table[key] != ""
		if !listed && !isDropped || m.askedAt[key] > e.askedAt {
			continue
		}
		if m.table[key] != tier {
			changed[key] = tier
		}
		m.table[key], m.askedAt[key] = tier, e.askedAt
	}
	maps.DeleteFunc(m.table, func(_, tier string) bool { return tier == "" })
	return changed
}

func (w *world) someLimitHas(tier string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(w.live())), func(at spot) bool { return at.field == "tier "+tier })
}

// fitsRules reports whether the rules have every tier that an edit gives.
func (w *world) fitsRules(e *tierEdit) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(e.tiers)), func(tier string) bool { return tier != "" && !w.someLimitHas(tier) })
}

// setTiers has a person or a billing system set one key, or import a file.
func (w *world) setTiers() {
	e := &tierEdit{tiers: map[string]string{}, askedAt: w.fresh()}
	for range 1 + w.random.IntN(2) {
		e.tiers[pick(w, lawCustomers)] = pick(w, slices.Concat([]string{""}, lawTiers, lawTiers[:2]))
	}
	isFile := w.random.IntN(3) == 0 && w.someLimitHas(lawTiers[0])
	e.replace = isFile && w.random.IntN(2) == 0
	exempt := record.Actor{Name: "billing", TiersOf: w.app, SkipsApproval: true}
	w.sendTiers(pick(w, []record.Actor{person(0), person(0), person(editor), person(editor), exempt, onlooker}), e, isFile)
}

func (w *world) sendTiers(actor record.Actor, e *tierEdit, isFile bool) {
	sent := control.TierEdit{App: w.app, Reason: fmt.Sprint("tiers ", e.askedAt), Replace: e.replace}
	if isFile {
		sent.File = []byte("key,tier\n")
	}
	for _, key := range slices.Sorted(maps.Keys(e.tiers)) {
		if isFile {
			sent.File = fmt.Appendf(sent.File, "%s,%s\n", key, e.tiers[key])
		} else {
			sent.Rows = append(sent.Rows, tiercsv.Row{Key: key, Tier: e.tiers[key]})
		}
	}
	outcome, err := w.console.SetTiers(w.Context(), actor, sent)
	w.tell("%s sets the tiers %v, replacing %v: %+v, %v", actor.Name, e.tiers, e.replace, outcome.TierEffect, err)
	switch {
	case actor.Name == onlooker.Name:
		w.wantRefusal(err, fault.Forbidden)
	case !w.fitsRules(e):
		w.wantUnknownTier(err)
	case outcome.Waits():
		e.plan = outcome.Plan.ID
		w.requests = append(w.requests, e)
		w.tell("it waits as plan %d", e.plan)
	default:
		w.must(err)
		changed := len(w.set(e))
		if changed != outcome.Changes() || changed > 0 && w.approvals && !actor.SkipsApproval {
			w.Fatalf("it was to change %d keys, and approval is %v", changed, w.approvals)
		}
		w.done["tiers set"]++
	}
}

func (w *world) wantUnknownTier(err error) {
	w.Helper()
	if err == nil {
		w.Fatal("a tier that no limit has was taken")
	}
	w.done["unknown tier"]++
}

// decideOnTiers has someone read a request, or approve one that they have read.
func (w *world) decideOnTiers() {
	if len(w.requests) == 0 {
		w.setTiers()
		return
	}
	e, reader := pick(w, w.requests), person(len(w.forms)+w.fresh())
	if e.seen == nil {
		plan, err := w.console.Plan(w.Context(), reader, e.plan)
		w.must(err)
		e.seen = &plan
		w.tell("plan %d is read: %v", e.plan, plan.Tiers.Sample)
		if w.random.IntN(2) == 0 {
			return
		}
	}
	seen := e.seen
	e.seen = nil
	_, err := w.console.Decide(w.Context(), reader, e.plan, record.Decision{Revision: seen.Revision}, control.Verbs["approve"])
	w.tell("approve plan %d: %v", e.plan, err)
	if fault.Is(err, fault.Conflict) {
		w.done["tier diff moved"]++
		return
	}
	if !w.fitsRules(e) {
		w.wantUnknownTier(err)
		return
	}
	w.must(err)
	w.requests = slices.DeleteFunc(w.requests, func(other *tierEdit) bool { return other == e })
	for key, tier := range w.set(e) {
		isShown := func(c rules.Change) bool { return c.Rule == key && (c.New == tier || c.New == nil && tier == "") }
		if !slices.ContainsFunc(seen.Tiers.Sample, isShown) {
			w.Fatalf("another change than was shown: %s became %q, and the approver read %v", key, tier, seen.Tiers.Sample)
		}
	}
	w.done["tiers approved"]++
}

func (w *world) checkTierTable() {
	w.Helper()
	page, err := insight.New(w.console, w.db, nil).Tiers(w.Context(), onlooker, w.app, record.TierFilter{Limit: len(lawCustomers)})
	w.must(err)
	got := map[string]string{}
	for _, entry := range page.Entries {
		got[entry.Key] = entry.Tier
	}
	if !maps.Equal(got, w.table) {
		w.Fatalf("wrong tier table: got %v; want %v", got, w.table)
	}
}

// checkToldOfTiers fails if a change from before to the live rules has taken from a quota a tier that keys have, unannounced.
func (w *world) checkToldOfTiers(what string, before facts, warnings rules.Problems) {
	w.Helper()
	live := w.live()
	for _, tier := range w.table {
		for at := range before {
			if at.field != "tier "+tier || live[at] != "" || !live.has(at.rule) {
				continue
			}
			w.done["tier lost"]++
			if !slices.ContainsFunc(warnings, func(p rules.Problem) bool { return p.Field == "tiers" }) {
				w.Fatalf("%s took the tier %s from %s unseen: %v", what, tier, at.rule, warnings)
			}
		}
	}
}
