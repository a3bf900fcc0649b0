package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// routes builds a set from words such as "a b2": the letter names a route, and the digit is its content.
func routes(words string) *Set {
	s := new(Set)
	for word := range strings.FieldsSeq(words) {
		s.Routes = append(s.Routes, &Route{Meta: Meta{word[:1], word[1:]}})
	}
	return s
}

func wordsOf(s *Set) string {
	var words []string
	for _, r := range s.All() {
		words = append(words, r.Head().Name+r.Head().Desc)
	}
	return strings.Join(words, " ")
}

func describe(changes []Change) string {
	var lines []string
	for _, c := range changes {
		lines = append(lines, fmt.Sprintf("%s %s %s: %#v -> %#v", c.Kind, c.Rule, c.Field, c.Old, c.New))
	}
	return strings.Join(lines, "; ")
}

func TestDiffFields(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"threshold: 50", "threshold: 80", "limit a threshold: 50 -> 80"},
		{"threshold: 5", "threshold: 5, window: 1s, mode: enforce, algorithm: sliding-window", ""},
		{"threshold: 5", "threshold: 5, window: 10s", `limit a window: "1s" -> "10s"`},
		{"threshold: 5, algorithm: token-bucket", "threshold: 5, algorithm: token-bucket, burst: 5", ""},
		{"threshold: 5, algorithm: token-bucket", "threshold: 6, algorithm: token-bucket", "limit a threshold: 5 -> 6"},
		{"threshold: 5", "threshold: 5, regex: true, refusal: {status: 503}", "limit a regex: false -> true; limit a refusal.status: <nil> -> 503"},
		{
			"threshold: 0, key: host, exceptions: {x: 1, y: 0}", "threshold: 0, key: host, exceptions: {x: 2}",
			"limit a exceptions.x: 1 -> 2; limit a exceptions.y: 0 -> <nil>",
		},
	} {
		const wrap = "limits: {name: a, desc: d, resource: r, %s}"
		before, after := mustParse(t, fmt.Sprintf(wrap, c.before)), mustParse(t, fmt.Sprintf(wrap, c.after))
		if got := describe(Diff(before, after, nil)); got != c.want {
			t.Errorf("{%s} to {%s}:\n got %s\nwant %s", c.before, c.after, got, c.want)
		}
		if Equal(before.Limits[0], after.Limits[0]) != (c.want == "") {
			t.Errorf("{%s} to {%s}: Equal disagrees with Diff", c.before, c.after)
		}
	}
}

func TestDiffWholeRules(t *testing.T) {
	if got, want := describe(Diff(routes("a b c d"), routes("d a b c"), nil)), "route d position: 4 -> 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	got := describe(Diff(routes("a1 b"), routes("x2 b"), map[string]string{"a": "x"}))
	if want := `route x name: "a" -> "x"; route x desc: "1" -> "2"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	changes := Diff(routes("a b"), routes("c b"), nil)
	if len(changes) != 2 || changes[0].Old.(map[string]any)["name"] != "a" || changes[0].New != nil || changes[1].Rule != "c" || changes[1].Old != nil {
		t.Errorf("got %s", describe(changes))
	}
	got = describe(Diff(nil, &Set{Settings: Settings{OriginHeader: "X-App"}}, nil))
	if want := `settings  originHeader: "X-Sluice-Origin" -> "X-App"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ base, mine, theirs, want, conflicts string }{
		{"a b", "a1 b", "a b2", "a1 b2", "[]"},
		{"a b", "a1 b", "a1 b", "a1 b", "[]"},
		{"a b", "a1 b", "a2 b", "a1 b", "[a]"},
		{"a b", "b", "a2 b", "b", "[a]"},
		{"a b", "a b x1", "a b x2", "a b x1", "[x]"},
		{"a b", "a x b", "a b y", "a x b y", "[]"},
		{"a b", "a b x", "a b y", "a b y x", "[]"},
		{"a b c", "a x b c", "a c", "a x c", "[]"},
		{"a b c", "c a b", "a b c2", "c2 a b", "[]"},
		{"a b c", "a1 b c", "c a b", "c a1 b", "[]"},
		{"a b c d", "d a b c", "a d b c", "d a b c", "[d]"},
	} {
		merged, conflicts := Merge(routes(c.base), routes(c.mine), routes(c.theirs))
		if wordsOf(merged) != c.want || fmt.Sprint(conflicts) != c.conflicts {
			t.Errorf("%+v: got %q, %v", c, wordsOf(merged), conflicts)
		}
	}
}

func TestMergeWithAnUnchangedSideGivesTheOther(t *testing.T) {
	sets := rapid.Map(rapid.SliceOfDistinct(rapid.StringMatching(`[a-f][12]`), func(s string) byte { return s[0] }),
		func(words []string) *Set { return routes(strings.Join(words, " ")) })
	rapid.Check(t, func(t *rapid.T) {
		base, edited := sets.Draw(t, "base"), sets.Draw(t, "edited")
		for _, sides := range [][2]*Set{{edited, base}, {base, edited}, {edited, edited}} {
			if merged, conflicts := Merge(base, sides[0], sides[1]); wordsOf(merged) != wordsOf(edited) || conflicts != nil {
				t.Fatalf("base %q, mine %q, theirs %q: got %q, %v", wordsOf(base), wordsOf(sides[0]), wordsOf(sides[1]), wordsOf(merged), conflicts)
			}
		}
	})
}

func TestEditsLeaveTheSetAlone(t *testing.T) {
	s, x := routes("a b c"), routes("x").Routes[0]
	got := []string{
		wordsOf(s.With("b", x)), wordsOf(s.With("", x)), wordsOf(s.Without("a")), wordsOf(s.Overlay(routes("x c2"))), wordsOf(s),
	}
	if want := []string{"a x c", "a b c x", "b c", "a b x c2", "a b c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOverlayPushesNoRouteBehindOneThatItLacks(t *testing.T) {
	for top, want := range map[string]string{"a x b2": "a x b2 z", "x y a b": "x y a b z", "b x a y": "b x a z y", "x": "a b z x"} {
		if got := wordsOf(routes("a b z").Overlay(routes(top))); got != want {
			t.Errorf("%q over a b z: got %q, want %q", top, got, want)
		}
	}
}
