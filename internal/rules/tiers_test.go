package rules

import (
	"fmt"
	"strings"
	"testing"
)

// tieredLimits parses a file with a limit for each set of fields, named l0, l1 and so on.
func tieredLimits(fields ...string) (*Set, error) {
	file := "limits:"
	for i, more := range fields {
		file += fmt.Sprintf("\n- {name: l%d, desc: d, resource: '*', threshold: 1, %s}", i, more)
	}
	return Parse([]byte(file))
}

func TestTiersThatCannotBeMeantAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"tiers: {pro: 5}":                                                    "only to a limit with a key",
		"key: ip, tierBy: 'header:X-Plan'":                                   "needs tiers",
		"key: ip, tiers: {pro: 5}, tierBy: plan":                             `"plan" is not one of`,
		"key: ip, tiers: {pro: -1}":                                          "needs a threshold from 0",
		"key: ip, tiers: {pro: 5, Pro: 6}":                                   "only in letter case",
		"key: ip, tiers: {'pro ': 5}":                                        "ends with a space",
		"key: ip, tiers: {pro: 0.5}, algorithm: fixed-window, window: month": "1 or more",
	} {
		if _, err := tieredLimits(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", fields, err, want)
		}
	}
}

func TestATierThatKeysHaveIsNotLostUnseen(t *testing.T) {
	const both = "key: ip, tiers: {pro: 5, unused: 9}"
	before, _ := tieredLimits(both, both)
	inTable := map[string]int64{"pro": 3}
	for _, c := range []struct{ first, second, want string }{
		{both, "key: ip, tiers: {pro: 7}", ""},
		{both, "key: ip, tiers: {plus: 5}", `rule "l1": tiers: no longer takes the tier "pro"`},
		{both, both + ", tierBy: 'header:X-Plan'", `rule "l1": tiers: no longer takes the tier "pro"`},
		{"key: ip", "key: ip, tiers: {plus: 5}", `tiers: the tier table puts keys in the tier "pro" (3 in all)`},
	} {
		after, err := tieredLimits(c.first, c.second)
		if err != nil {
			t.Fatal(err)
		}
		got := append(LintTierTable(after, inTable), LostTiers(before, after, nil, inTable)...)
		if len(got) != min(len(c.want), 1) || !strings.HasPrefix(got.Error(), c.want) {
			t.Errorf("%s: the warnings are %q, want %q", c.second, got.Error(), c.want)
		}
	}
}

func TestLintDistrustsATierThatTheCallerNames(t *testing.T) {
	set, _ := tieredLimits("key: ip, tiers: {pro: 5}, tierBy: 'query:plan'")
	if got := Lint(set).Error(); !strings.Contains(got, "anyone can pick") {
		t.Errorf("the warnings are %q", got)
	}
}
