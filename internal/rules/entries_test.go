package rules

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func banOf(key string) []Amendment {
	return []Amendment{{Rule: "banned", Add: KindAccess, Set: map[string]json.RawMessage{
		"desc": rawJSON("d"), "resource": rawJSON("r"), "key": rawJSON("host"), DenyPath(key): rawJSON(true),
	}}}
}

func denied(s *Set) []string {
	if len(s.Access) == 0 {
		return nil
	}
	return slices.Sorted(slices.Values(s.Access[0].Deny))
}

// The model: a key is denied while any ban of it lasts.
func TestEachEntryKeepsItsOwnTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			live    = new(Set)
			trails  []*Trail
			banned  []string // by trail
			forGood = map[string]bool{}
		)
		for range 12 {
			if at := rapid.IntRange(-3, len(trails)-1).Draw(t, "ends"); at >= 0 {
				live = trails[at].Undo(live, trails[at+1:]).Set
				trails, banned = slices.Delete(trails, at, at+1), slices.Delete(banned, at, at+1)
			} else {
				key := rapid.SampledFrom([]string{"x", "y.y", "z"}).Draw(t, "key")
				next, _, err := live.Amend(banOf(key))
				if err != nil {
					t.Fatal(err)
				}
				trail := throughJSON(t, TrailOf(live, next, nil, banOf(key)))
				live = next
				if at == -1 {
					forGood[key] = true
					for _, earlier := range trails {
						earlier.Cede(trail.Spots())
					}
				} else {
					trails, banned = append(trails, trail), append(banned, key)
				}
			}
			want := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(banned), maps.Keys(forGood)))))
			if got := denied(live); !slices.Equal(got, want) || live.Validate() != nil {
				t.Fatalf("%v are denied, want %v (%v)", got, want, live.Validate())
			}
			// A rule file that knows nothing of the bans leaves the temporary ones in force.
			file := new(Set)
			for _, trail := range trails {
				file = trail.Reversed().Undo(file, nil).Set
			}
			for _, key := range banned {
				if !forGood[key] && !slices.Contains(denied(file), key) {
					t.Fatalf("a file frees %s", key)
				}
			}
		}
	})
}

func denying(t *testing.T, list string) *Set {
	return mustParse(t, "access: {name: banned, desc: d, resource: r, key: host, deny: ["+list+"]}")
}

func TestAnAmendmentOfAListLeavesOthersEntries(t *testing.T) {
	asked := throughJSON(t, Amendments(denying(t, "a, b"), denying(t, "a, mine"), nil))
	got, _, err := denying(t, "a, b, theirs").Amend(asked)
	if err != nil || !slices.Equal(denied(got), []string{"a", "mine", "theirs"}) {
		t.Errorf("got %v, %v", denied(got), err)
	}
}

func TestAnEmptiedListComesBackForAnEntryThatWasLiftedForATime(t *testing.T) {
	ban := TrailOf(denying(t, "a"), denying(t, "a, x"), nil, nil)
	lift := TrailOf(denying(t, "a, x"), denying(t, "x"), nil, nil)
	between := ban.Undo(denying(t, "x"), []*Trail{lift}).Set
	if end := lift.Undo(between, nil).Set; len(between.Access) != 0 || !slices.Equal(denied(end), []string{"a"}) {
		t.Errorf("first %v are denied, and then %v", denied(between), denied(end))
	}
}

func TestATrailThatNamesAWholeListStillEnds(t *testing.T) {
	const list = `["access", {"name": "banned", "desc": "d", "resource": "r", "key": ["host"], "deny": `
	for _, stored := range []string{
		`{"name": "banned", "before": ` + list + `["a"]}], "after": ` + list + `["a", "x"]}], "fields": ["deny"]}`,
		`{"name": "banned", "after": ` + list + `["x"]}]}`,
	} {
		var trail Trail
		if err := json.Unmarshal([]byte(`{"marks": [`+stored+`]}`), &trail); err != nil {
			t.Fatal(err)
		}
		if got := denied(trail.Undo(denying(t, "a, x, y"), nil).Set); !slices.Equal(got, []string{"a", "y"}) {
			t.Errorf("%s left %v", stored, got)
		}
	}
}
