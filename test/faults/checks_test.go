//go:build linux

package faults

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// check is what must hold after every fault. The buyers and the observer have
// checked the rest all along.
func (r *rig) check() {
	r.Helper()
	r.finishEditing()
	r.until(r.converged)
	r.wiped.Store(false)
	r.rewound.Store(false)
	r.nothingLost()
	r.requestsFlow(r.gateways...)
}

// converged says what is not yet on the live release, or not shown to be.
func (r *rig) converged() error {
	live, err := r.liveRelease()
	if err != nil {
		return err
	}
	if held, err := r.inNacos(); held != live.Version || live.Delivery.Nacos != record.NacosPublished {
		return errors.Join(err, fmt.Errorf("Nacos holds release %d, and the console has %+v", held, live))
	}
	reporting := 0
	for _, g := range r.gateways {
		if runs, err := g.inForce(); runs != live.Version {
			return errors.Join(err, fmt.Errorf("gateway %q runs release %d, not %d", g.name, runs, live.Version))
		}
		if !g.reports {
			continue
		}
		reporting++
		if said, err := r.listed(g); said.Presence != record.Live || !said.Current || said.Error != "" || len(said.Rules) > 0 {
			return errors.Join(err, fmt.Errorf("gateway %q runs the live release, %d, and shows as %+v", g.name, live.Version, said))
		}
	}
	if d := live.Delivery; d.Applied != reporting || d.Instances != reporting {
		return fmt.Errorf("%d gateways run the live release, and the console counts %+v", reporting, d)
	}
	return nil
}

// nothingLost finds each acknowledged change in the live rules, and in the audit under its release.
func (r *rig) nothingLost() {
	r.Helper()
	live, err := ask[ruleFile](r.console, "/apps/"+app+"/rules")
	r.must(err)
	entries := r.audit()
	for change, version := range r.ledger.acknowledged() {
		if !slices.ContainsFunc(live.Rules["groups"], func(group map[string]any) bool { return group["name"] == change }) {
			r.Errorf("%s was acknowledged as release %d, and the live rules lack it", change, version)
		}
		if !slices.ContainsFunc(entries, func(e record.AuditEntry) bool { return records(e, change, version) }) {
			r.Errorf("%s was acknowledged as release %d, and the audit lacks it", change, version)
		}
	}
	// Nor is there a change without an entry, such as one whose answer was lost.
	for _, group := range live.Rules["groups"] {
		if !slices.ContainsFunc(entries, func(e record.AuditEntry) bool { return touches(e, group["name"]) }) {
			r.Errorf("%s is in the live rules, and not in the audit", group["name"])
		}
	}
}

// Where a backup was restored, a change that it lacked is recorded by the recovery.
func records(e record.AuditEntry, change string, version int64) bool {
	return touches(e, change) && (e.Action == record.Recover && version == lostVersion || e.Reason == change && e.Version == version && len(e.Changes) == 1)
}

// lostVersion stands in the ledger for the release of a change that a backup lacks.
const lostVersion = -1

func touches(e record.AuditEntry, rule any) bool {
	for _, c := range e.Changes {
		if c.Rule == rule {
			return true
		}
	}
	return false
}

func (r *rig) audit() (entries []record.AuditEntry) {
	for query := ""; ; {
		var page record.AuditPage
		r.console.API(http.MethodGet, "/audit?app="+app+query, nil, &page)
		if entries = append(entries, page.Entries...); page.Next == 0 {
			return entries
		}
		query = fmt.Sprintf("&before=%d", page.Next)
	}
}
