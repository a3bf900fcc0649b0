package rules

import (
	"strings"
	"testing"
)

func TestANewRouteLeavesItsCredentialsAndOriginsInTheSource(t *testing.T) {
	const route = `routes: [{name: pay, desc: d, match: {paths: [/pay]}, `
	source := Environment{Upstreams: map[string][]string{"pay": {"http://pay"}}, Set: setOf(t, route+`upstreams: ["http://staging"],
  requestHeaders: {remove: [X-Admin], set: {Authorization: staging}, add: {X-Env: staging}},
  cors: {origins: ["https://staging.example"]}}]`)}
	got, err := source.Into(new(Set))
	want := setOf(t, route+`upstreams: ["http://pay"], requestHeaders: {remove: [X-Admin]}}]`)
	if off := Diff(want, got.Set, nil); err != nil || len(off) > 0 || len(got.Notes) != 2 {
		t.Errorf("the promotion is off by %v, and notes %v: %v", off, got.Notes, err)
	}
}

func TestAPromotionKeepsTheKeysThatALimitBlocks(t *testing.T) {
	const limit = `limits: [{name: l, desc: d, threshold: 5, `
	target := setOf(t, limit+`resource: r, key: [ip], exceptions: {10.0.0.1: 0}}]`)
	for name, set := range map[string]*Set{
		"removed":          new(Set),
		"another key":      setOf(t, limit+`resource: r, key: ["header:X-User"]}]`),
		"another resource": setOf(t, limit+`resource: other, key: [ip]}]`),
		"in shadow":        setOf(t, limit+`resource: r, key: [ip], mode: shadow}]`),
		"another kind":     setOf(t, `access: [{name: l, desc: d, resource: r, key: [ip], deny: [10.0.0.2]}]`),
	} {
		got, err := Environment{Set: set, Became: map[string]string{"l": ""}}.Into(target)
		if off := Diff(target, got.Set, nil); err != nil || len(off) > 0 || !strings.Contains(got.Notes.Error(), "blocked here") {
			t.Errorf("%s: the promotion changes %v, and notes %v: %v", name, off, got.Notes, err)
		}
	}
}
