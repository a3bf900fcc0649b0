package rules

import (
	"maps"
	"slices"
	"testing"
)

func TestRebase(t *testing.T) {
	routed := func(route, rest string) string {
		return "routes: [{name: " + route + ", desc: d, match: {paths: /a}, upstreams: http://a}]\n" + rest
	}
	limits := func(list string) string { return "limits: [" + list + "]" }
	limit := func(name, resource, more string) string {
		return "{name: " + name + ", desc: d, resource: " + resource + ", " + more + "}"
	}
	a := limit("a", "r", "threshold: 1")
	denied := func(list string) string {
		return "access: {name: bots, desc: d, resource: r, key: host, deny: [" + list + "]}"
	}
	type names = map[string]string
	for name, c := range map[string]struct {
		base, mine, theirs, want string
		myRenames, theirRenames  names
		renames                  names
		conflicts                []string
	}{
		"other fields of one rule": {
			base: limits(a), mine: limits(limit("a", "r", "threshold: 2")), theirs: limits(limit("a", "r", "threshold: 3, mode: shadow")),
			want: limits(limit("a", "r", "threshold: 2, mode: shadow")), conflicts: []string{"a"},
		},
		"fields that do not fit together": {
			base:   limits(limit("a", "r", "threshold: 1, algorithm: token-bucket")),
			mine:   limits(limit("a", "r", "threshold: 1, algorithm: concurrency")),
			theirs: limits(limit("a", "r", "threshold: 1, algorithm: token-bucket, burst: 9")),
			want:   limits(limit("a", "r", "threshold: 1, algorithm: concurrency")), conflicts: []string{"a"},
		},
		"a name that they renamed and used again": {
			base: limits(a), mine: limits(limit("a", "r", "threshold: 2")),
			theirs: limits(limit("b", "r", "threshold: 1") + "," + limit("a", "r", "threshold: 9")), theirRenames: names{"a": "b"},
			want: limits(limit("b", "r", "threshold: 2") + "," + limit("a", "r", "threshold: 9")), conflicts: []string{"a"},
		},
		"their new limit on my renamed route": {
			base: routed("r", ""), mine: routed("s", ""), myRenames: names{"r": "s"}, theirs: routed("r", limits(a)),
			want: routed("s", limits(limit("a", "s", "threshold: 1"))), renames: names{"r": "s"},
		},
		"both rename": {
			base: routed("r", ""), mine: routed("s", ""), myRenames: names{"r": "s"}, theirs: routed("t", ""), theirRenames: names{"r": "t"},
			want: routed("s", ""), renames: names{"t": "s"}, conflicts: []string{"r"},
		},
		"entries of a list": {
			base: denied("a, b"), mine: denied("a, mine"), theirs: denied("a, b, theirs"),
			want: denied("a, theirs, mine"), conflicts: []string{"bots"},
		},
		"a list that has gone with its last entry": {
			base: denied("a"), mine: denied("a, mine"), theirs: "{}", want: denied("mine"), conflicts: []string{"bots"},
		},
	} {
		mine, theirs := Edited{mustParse(t, c.mine), c.myRenames}, Edited{mustParse(t, c.theirs), c.theirRenames}
		got, conflicts := Rebase(mustParse(t, c.base), mine, theirs)
		if wrong := Diff(mustParse(t, c.want), got.Set, nil); len(wrong) > 0 {
			t.Errorf("%s: the result differs by %v", name, wrong)
		}
		if !maps.Equal(got.Renames, c.renames) || !slices.Equal(conflicts, c.conflicts) {
			t.Errorf("%s: got the renames %v and the conflicts %v", name, got.Renames, conflicts)
		}
	}
}

func TestAFileRenamesOnlyWhatIsPlainlyTheSame(t *testing.T) {
	before := mustParse(t, `
routes: [{name: r, desc: d, match: {paths: /a}, upstreams: http://a}]
limits:
  - {name: a, desc: d, resource: r, threshold: 1}
  - {name: edited, desc: d, resource: r, threshold: 2}
  - {name: twin, desc: d, resource: r, threshold: 3}`)
	after := mustParse(t, `
routes: [{name: s, desc: d, match: {paths: /a}, upstreams: http://a}]
limits:
  - {name: b, desc: d, resource: s, threshold: 1, mode: enforce}
  - {name: other, desc: d, resource: s, threshold: 20}
  - {name: twin-1, desc: d, resource: s, threshold: 3}
  - {name: twin-2, desc: d, resource: s, threshold: 3}`)
	if got := InferRenames(before, after); !maps.Equal(got, map[string]string{"r": "s", "a": "b"}) {
		t.Errorf("got %v", got)
	}
}
