package rules

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func limitWith(fields string) (*Set, error) {
	return Parse([]byte("limits: [{name: n, desc: d, resource: r, " + fields + "}]"))
}

func validLimit(t *testing.T, fields string) *Set {
	t.Helper()
	set, err := limitWith(fields)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestWhatMakesNoSenseForOverloadIsRefusedByName(t *testing.T) {
	for fields, want := range map[string]string{
		"algorithm: adaptive, threshold: 0":                     "threshold: is a ceiling",
		"algorithm: adaptive, threshold: 2.5":                   "threshold: must be a whole number",
		"algorithm: adaptive, threshold: lots":                  "threshold: must be a number",
		"algorithm: adaptive, key: ip":                          "use fairBy",
		"algorithm: adaptive, scope: cluster":                   "scope:",
		"algorithm: adaptive, window: 1m":                       "window:",
		"algorithm: adaptive, warmUp: 1m":                       "warmUp:",
		"algorithm: adaptive, cost: 2":                          "cost:",
		"algorithm: adaptive, related: other":                   "related:",
		"algorithm: concurrency":                                "threshold: is required",
		"threshold: 5, key: ip, fairBy: ip":                     "fairBy: shares out one total",
		"threshold: 5, fairBy: [ip, IP]":                        "given twice",
		"threshold: 5, fairBy: user":                            "fairBy: \"user\" is not one of",
		"threshold: 5, fairBy: [ip, host, path, origin, arg:0]": "limit of 4 keys",
	} {
		_, err := limitWith(fields)
		problems, _ := errors.AsType[Problems](err)
		if len(problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want only %q", fields, err, want)
		}
	}
}

func TestALimitWithNoCeilingIsWrittenWithoutOne(t *testing.T) {
	set := validLimit(t, `algorithm: adaptive, fairBy: ["header:X-User-Id", ip]`)
	for _, file := range [][]byte{EncodeJSON(set), EncodeYAML(set)} {
		again, err := Parse(file)
		if err != nil || len(Diff(set, again, nil)) > 0 {
			t.Errorf("%s is read back with %v", file, err)
		}
	}
}

func TestNoCeilingAndRefuseAllNeverTurnIntoEachOther(t *testing.T) {
	none := validLimit(t, "algorithm: adaptive")
	capped := validLimit(t, "algorithm: adaptive, threshold: 9")
	fixed := validLimit(t, "algorithm: concurrency, threshold: 9")
	closed := validLimit(t, "algorithm: concurrency, threshold: 0")
	for _, c := range []struct {
		set          *Set
		field, value string
	}{{none, "algorithm", `"concurrency"`}, {none, "threshold", "0"}, {closed, "algorithm", `"adaptive"`}, {fixed, "threshold", "null"}} {
		_, _, err := c.set.Amend([]Amendment{{Rule: "n", Set: map[string]json.RawMessage{c.field: json.RawMessage(c.value)}}})
		if err == nil {
			t.Errorf("%s: %s was taken for %s", c.field, c.value, EncodeYAML(c.set))
		}
	}
	all := []*Set{none, capped, fixed, closed}
	for _, before := range all {
		for _, after := range all {
			got, _, err := before.Amend(Amendments(before, after, nil))
			if err != nil || !Equal(got.Limits[0], after.Limits[0]) {
				t.Errorf("from %s to %s: %v", EncodeYAML(before), EncodeYAML(after), err)
			}
		}
	}
	merged, _ := Merge(capped, fixed, none)
	if got := merged.Limits[0]; got.Threshold != 9 {
		t.Errorf("one dropped the ceiling and one changed the algorithm, which gave %s with %v", got.Algorithm, got.Threshold)
	}
}
