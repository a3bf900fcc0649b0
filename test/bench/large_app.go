package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

var _ = register("large-app", "publishing 40,000 rules against 10,000, until each of 20 instances has been sent them", func(t harness.T) {
	const instances = 20
	e := &estate{Console: harness.StartConsole(t), t: t}
	f := newFleet(t, e.Console)
	type app struct {
		rules, version      int
		documents           [2]json.RawMessage
		members             []*standIn
		answered, delivered []float64
	}
	apps := []*app{{rules: 10_000}, {rules: 40_000}}
	for _, a := range apps {
		a.documents = [2]json.RawMessage{ruleDocument(a.rules, 70), ruleDocument(a.rules, 80)}
		for range instances {
			f.add(fmt.Sprint("rules-", a.rules), sampleReport(50, 1))
		}
		a.members = f.members[len(f.members)-instances:]
	}
	for round := range 1 + 3**rounds { // the first stores every rule, and is left out
		for _, a := range apps {
			began := time.Now()
			a.version = e.publish(fmt.Sprint("rules-", a.rules), a.version, a.documents[round%2])
			a.answered = append(a.answered, time.Since(began).Seconds()*1000)
			for _, s := range a.members {
				s.awaitReleases(t, a.version)
			}
			a.delivered = append(a.delivered, time.Since(began).Seconds()*1000)
		}
	}
	row := func(what string, small, large []float64) string {
		ratio := median(large[1:]) / median(small[1:])
		return fmt.Sprintf("%s\t%.0f ms\t%.0f ms\t%.1f×\t%s", what, median(small[1:]), median(large[1:]), ratio, verdict(ratio, 5, "×"))
	}
	printTable("median\t10,000 rules\t40,000\t\t",
		row("until the answer", apps[0].answered, apps[1].answered), row("until all have the release", apps[0].delivered, apps[1].delivered))
})

// awaitReleases waits until the stand-in has been sent that many. It looks more often than WaitUntil, as the wait is being timed.
func (s *standIn) awaitReleases(t harness.T, n int) {
	for deadline := time.Now().Add(harness.Patience); s.releases.Load() < int64(n); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("an instance has %d of %d releases", s.releases.Load(), n)
		}
	}
}
